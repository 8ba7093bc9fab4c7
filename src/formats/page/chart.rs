//! Charts, drawn as SVG.

use plotters::prelude::*;
use plotters::series::DashedLineSeries;

use crate::page::scale::{Scale, Spacing};

const SIZE: (u32, u32) = (400, 270);
/// Okabe and Ito's palette, whose colours stay apart for colour-blind readers, without its yellow.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
const INK: RGBColor = RGBColor(88, 100, 116);
const GRID: RGBColor = RGBColor(232, 236, 240);

pub struct Chart {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

pub struct Axis {
    label: String,
    spacing: Spacing,
}

pub struct Series {
    /// Empty for one that needs no legend.
    pub(super) name: String,
    pub mark: Mark,
    points: Vec<(f64, f64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Line,
    Dots,
    DottedLine,
    Crosses,
    /// Singles out points that another series draws.
    Rings,
    /// A dashed line across the chart, at the height of its one point.
    Limit,
    /// An upright dashed line through each point, whatever its height.
    Moments,
}

type DrawingError = DrawingAreaErrorKind<std::io::Error>;
type Plot<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Scale, Scale>>;

impl Axis {
    pub fn new(label: impl Into<String>, spacing: Spacing) -> Axis {
        Axis { label: label.into(), spacing }
    }
}

impl Series {
    /// Leaves out the points that are not finite.
    pub fn new(
        name: impl Into<String>,
        mark: Mark,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Series {
        let points = points.into_iter().filter(|(x, y)| x.is_finite() && y.is_finite());
        Series { name: name.into(), mark, points: points.collect() }
    }

    pub fn limit(name: impl Into<String>, height: f64) -> Series {
        Series::new(name, Mark::Limit, [(0.0, height)])
    }

    /// Has no points, and so no legend, if all of them were at zero.
    pub fn unless_zero(mut self) -> Series {
        if self.points.iter().all(|point| point.1 == 0.0) {
            self.points.clear();
        }
        self
    }

    /// Changes the unit of the level axis.
    pub fn divide_across(&mut self, unit: f64) {
        self.points.iter_mut().for_each(|point| point.0 /= unit);
    }
}

impl Chart {
    pub(super) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let names = self.series.iter_mut().map(|series| &mut series.name);
        [&mut self.title, &mut self.x.label, &mut self.y.label].into_iter().chain(names)
    }

    /// The series that have points, each with its colour.
    pub(super) fn legend(&self) -> impl Iterator<Item = (&Series, (u8, u8, u8))> {
        let coloured = self.series.iter().zip(COLOURS.iter().cycle());
        coloured.filter(|(series, _)| !series.points.is_empty()).map(|(series, colour)| {
            let is_guide = matches!(series.mark, Mark::Limit | Mark::Moments);
            (series, if is_guide { INK.rgb() } else { colour.rgb() })
        })
    }

    /// Whether it has points, and all of them are at zero.
    pub(super) fn is_flat(&self) -> bool {
        let mut heights = self.points_but(Mark::Moments).map(|point| point.1);
        heights.next() == Some(0.0) && heights.all(|height| height == 0.0)
    }

    /// `None` if there are no points.
    pub(super) fn to_svg(&self) -> Result<Option<String>, DrawingError> {
        let xs = self.points_but(Mark::Limit).map(|point| point.0);
        let ys = self.points_but(Mark::Moments).map(|point| point.1);
        if xs.clone().next().is_none() || ys.clone().next().is_none() {
            return Ok(None);
        }
        let mut svg = String::new();
        self.draw(Scale::around(self.x.spacing, xs), Scale::around(self.y.spacing, ys), &mut svg)?;
        Ok(Some(svg))
    }

    fn points_but(&self, mark: Mark) -> impl Iterator<Item = &(f64, f64)> + Clone {
        self.series.iter().filter(move |it| it.mark != mark).flat_map(|series| &series.points)
    }

    fn draw(&self, x: Scale, y: Scale, svg: &mut String) -> Result<(), DrawingError> {
        let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        let mut frame = ChartBuilder::on(&area);
        frame.margin_top(8).margin_right(18).x_label_area_size(42).y_label_area_size(68);
        let mut plot = frame.build_cartesian_2d(x, y)?;
        plot.configure_mesh()
            .x_desc(&self.x.label)
            .y_desc(&self.y.label)
            .x_labels(6)
            .y_labels(7)
            .light_line_style(TRANSPARENT)
            .bold_line_style(GRID)
            .axis_style(INK)
            .label_style(("sans-serif", 16, &INK))
            .draw()?;
        for (series, (red, green, blue)) in self.legend() {
            series.draw(RGBColor(red, green, blue), &mut plot)?;
        }
        area.present()
    }
}

impl Series {
    fn draw(&self, colour: RGBColor, plot: &mut Plot) -> Result<(), DrawingError> {
        let (points, stroke) = (self.points.iter().copied(), colour.stroke_width(2));
        if matches!(self.mark, Mark::Line | Mark::DottedLine) {
            plot.draw_series(LineSeries::new(points.clone(), stroke))?;
        }
        match self.mark {
            Mark::Line if self.points.len() > 1 => return Ok(()),
            Mark::Line | Mark::Dots | Mark::DottedLine => {
                plot.draw_series(points.map(|point| Circle::new(point, 3, colour.filled())))?
            }
            Mark::Crosses => plot.draw_series(points.map(|point| Cross::new(point, 3, stroke)))?,
            Mark::Rings => plot.draw_series(points.map(|point| Circle::new(point, 8, stroke)))?,
            Mark::Limit => {
                let (across, height) = (plot.x_range(), self.points[0].1);
                let ends = [(across.start, height), (across.end, height)];
                plot.draw_series(DashedLineSeries::new(ends, 6, 4, colour.into()))?
            }
            Mark::Moments => {
                let upright = plot.y_range();
                let dashes = |(x, _)| {
                    DashedLineSeries::new(
                        [(x, upright.start), (x, upright.end)],
                        3,
                        4,
                        colour.into(),
                    )
                };
                plot.draw_series(points.flat_map(dashes))?
            }
        };
        Ok(())
    }
}
