//! Timings of single GPU operators, one CSV file for each. `docs/reference/measurements.md`
//! describes the columns.

use std::collections::BTreeSet;
use std::path::Path;

use fleetwarp_base::InputError;

use super::serving_table::chip_name;
use super::table::{BadCell, CountColumn, Decimals, Table, TextFile};

const NOT_POSITIVE: BadCell = BadCell { problem: "is not above 0", remedy: "correct it" };

/// The files of one folder. One that is absent gives an empty list.
#[derive(Default)]
pub struct OpTimings {
    pub gemm: Vec<Timing<Gemm>>,
    pub moe: Vec<Timing<Experts>>,
    pub attention_decode: Vec<Timing<Attention>>,
    pub attention_prefill: Vec<Timing<Attention>>,
    pub mla_decode: Vec<Timing<LatentAttention>>,
    pub mla_prefill: Vec<Timing<LatentAttention>>,
    pub collectives: Vec<Timing<Collective>>,
    pub warnings: Vec<String>,
}

/// One call, for one layer, on one GPU.
pub struct Timing<T> {
    /// The GPU's name in the catalog.
    pub chip: String,
    pub call: T,
    pub micros: f64,
}

pub struct Gemm {
    pub format: String,
    pub rows: f64,
    pub outputs: f64,
    pub inputs: f64,
}

/// The routed experts of the busiest rank, without communication.
pub struct Experts {
    pub format: String,
    pub hidden: f64,
    /// One expert's inner width, before sharding.
    pub inner: f64,
    pub experts: f64,
    pub top_k: f64,
    pub tp: f64,
    pub ep: f64,
    pub balanced: bool,
    pub tokens: f64,
}

/// Heads are those of one GPU.
pub struct Attention {
    pub cache_format: String,
    pub heads: f64,
    pub kv_heads: f64,
    pub head_width: f64,
    pub window: Option<f64>,
    pub batch: f64,
    pub length: f64,
}

/// DeepSeek-V3's whole attention module, projections included.
pub struct LatentAttention {
    pub cache_format: String,
    pub gemm_format: String,
    pub heads: f64,
    pub batch: f64,
    pub length: f64,
}

pub struct Collective {
    /// vLLM's own all-reduce is `graph` or `eager`. The others are NCCL's, by name.
    pub kind: String,
    pub format: String,
    pub gpus: u32,
    pub elements: f64,
}

impl OpTimings {
    pub fn read(folder: &Path) -> Result<OpTimings, InputError> {
        let mut files = Files { folder, warnings: Vec::new() };
        let own = files.collectives("allreduce.csv", "mode")?;
        let nccl = files.collectives("nccl.csv", "op")?;
        Ok(OpTimings {
            gemm: files.gemm()?,
            moe: files.moe()?,
            attention_decode: files.attention("attention_decode.csv", "context_len")?,
            attention_prefill: files.attention("attention_prefill.csv", "seq_len")?,
            mla_decode: files.latent("mla_decode.csv", "context_len")?,
            mla_prefill: files.latent("mla_prefill.csv", "seq_len")?,
            collectives: own.into_iter().chain(nccl).collect(),
            warnings: files.warnings,
        })
    }

    /// The chips that have any timing.
    pub fn chips(&self) -> BTreeSet<&str> {
        fn of<T>(timings: &[Timing<T>]) -> impl Iterator<Item = &str> {
            timings.iter().map(|timing| timing.chip.as_str())
        }
        let attention = of(&self.attention_decode).chain(of(&self.attention_prefill));
        let latent = of(&self.mla_decode).chain(of(&self.mla_prefill));
        let others = of(&self.gemm).chain(of(&self.moe)).chain(of(&self.collectives));
        attention.chain(latent).chain(others).collect()
    }
}

struct Files<'a> {
    folder: &'a Path,
    warnings: Vec<String>,
}

type Timings<T> = Result<Vec<Timing<T>>, InputError>;

impl Files<'_> {
    fn gemm(&mut self) -> Timings<Gemm> {
        self.read("gemm.csv", ["gpu", "dtype", "m", "n", "k", "latency_us"], |row| {
            let format = row.word()?;
            Ok(Gemm { format, rows: row.size()?, outputs: row.size()?, inputs: row.size()? })
        })
    }

    #[rustfmt::skip]
    fn moe(&mut self) -> Timings<Experts> {
        let columns = [
            "gpu", "dtype", "hidden", "inter", "experts", "top_k", "tp", "ep", "routing", "tokens",
            "latency_us",
        ];
        self.read("moe.csv", columns, |row| {
            Ok(Experts {
                format: row.word()?,
                hidden: row.size()?,
                inner: row.size()?,
                experts: row.size()?,
                top_k: row.size()?,
                tp: row.size()?,
                ep: row.size()?,
                balanced: row.word()? == "balanced",
                tokens: row.size()?,
            })
        })
    }

    #[rustfmt::skip]
    fn attention(&mut self, file: &str, length: &str) -> Timings<Attention> {
        let columns = [
            "gpu", "dtype", "kv_dtype", "heads", "kv_heads", "head_dim", "window", "batch", length,
            "latency_us",
        ];
        self.read(file, columns, |row| {
            row.word()?;
            Ok(Attention {
                cache_format: row.word()?,
                heads: row.size()?,
                kv_heads: row.size()?,
                head_width: row.size()?,
                window: Some(f64::from(row.count()?)).filter(|window| *window > 0.0),
                batch: row.size()?,
                length: row.size()?,
            })
        })
    }

    fn latent(&mut self, file: &str, length: &str) -> Timings<LatentAttention> {
        let columns =
            ["gpu", "dtype", "kv_dtype", "gemm_dtype", "heads", "batch", length, "latency_us"];
        self.read(file, columns, |row| {
            row.word()?;
            Ok(LatentAttention {
                cache_format: row.word()?,
                gemm_format: row.word()?,
                heads: row.size()?,
                batch: row.size()?,
                length: row.size()?,
            })
        })
    }

    fn collectives(&mut self, file: &str, kind: &str) -> Timings<Collective> {
        self.read(file, ["gpu", kind, "dtype", "gpus", "elements", "latency_us"], |row| {
            let (kind, format) = (row.word()?, row.word()?);
            Ok(Collective { kind, format, gpus: row.size()? as u32, elements: row.size()? })
        })
    }

    /// `call` reads the columns between the first and the last, in order.
    fn read<T, const N: usize>(
        &mut self,
        name: &str,
        columns: [&str; N],
        call: impl Fn(&mut Row) -> Result<T, InputError>,
    ) -> Timings<T> {
        let path = self.folder.join(name);
        if !path.exists() {
            return Ok(Vec::new());
        }
        let file = TextFile::new(&path)?;
        let open = || {
            Table::open(&file, columns)?.ok_or_else(|| {
                let remedy = format!("start it with the header {}", columns.join(","));
                InputError::new(file.origin(), "", "is not a table of operator timings", remedy)
            })
        };
        let table = open()?;
        self.warnings.extend(table.warnings());
        let column = |name| {
            let position = table.position(name)?.expect("an open table has its columns");
            Ok((position, CountColumn::new(table.delimiter())))
        };
        let columns: Vec<_> = columns.into_iter().map(column).collect::<Result<_, InputError>>()?;
        let decimals = Decimals::of(open()?, &[columns[N - 1].0]);
        let (mut row, mut timings) = (Row { table, columns, decimals, column: 0 }, Vec::new());
        while row.table.advance()? {
            row.column = 0;
            let chip = chip_name(&row.word()?);
            timings.push(Timing { chip, call: call(&mut row)?, micros: row.micros()? });
        }
        Ok(timings)
    }
}

/// Reads the current row's wanted cells one after another.
struct Row {
    table: Table,
    /// The position of each in the header.
    columns: Vec<(usize, CountColumn)>,
    decimals: Decimals,
    column: usize,
}

impl Row {
    fn word(&mut self) -> Result<String, InputError> {
        let empty = BadCell { problem: "is empty", remedy: "fill it in" };
        self.next(|cell, _| (!cell.is_empty()).then(|| cell.to_lowercase()).ok_or(empty))
    }

    fn count(&mut self) -> Result<u32, InputError> {
        self.next(|cell, column| column.parse(cell))
    }

    fn size(&mut self) -> Result<f64, InputError> {
        self.next(|cell, column| positive(column.parse(cell)?.into()))
    }

    fn micros(&mut self) -> Result<f64, InputError> {
        let decimals = self.decimals;
        self.next(|cell, _| positive(decimals.parse(cell)?))
    }

    fn next<T>(
        &mut self,
        parse: impl FnOnce(&str, &mut CountColumn) -> Result<T, BadCell>,
    ) -> Result<T, InputError> {
        let (position, counts) = &mut self.columns[self.column];
        self.column += 1;
        self.table.parse_at(*position, |cell| parse(cell, counts))
    }
}

fn positive(value: f64) -> Result<f64, BadCell> {
    if value > 0.0 { Ok(value) } else { Err(NOT_POSITIVE) }
}
