"""Recorded traffic: logs, agents' sessions, and the flags that replay them."""

import json
from datetime import UTC, datetime, timedelta

from .case import Case, Keys

HASH_BLOCK_TOKENS = 64


def add_log(case: Case, rate: float, requests: int) -> None:
    """A log in Mooncake's form, whose prompts share blocks, with or without sessions."""
    has_sessions, time_ms, rows = case.chance(0.6), 0.0, []
    for number in range(requests):
        time_ms += case.random.expovariate(rate / 1000)
        session, blocks = case.between(0, requests // 4), case.between(1, 12)
        stems = [session % 3, session % 3, session, session] + [requests + number] * blocks
        row: Keys = {
            "timestamp": int(time_ms),
            "input_length": blocks * HASH_BLOCK_TOKENS - case.between(0, 40),
            "output_length": case.between(1, 50),
            "hash_ids": [100 * stem + depth for depth, stem in enumerate(stems[:blocks])],
        }
        rows.append(row | ({"session_id": f"s{session}"} if has_sessions else {}))
    trace = case.text_file("trace.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    case.flag(trace=trace, hash_block_size=HASH_BLOCK_TOKENS, time_unit="ms")
    add_replay_flags(case, has_sessions)


def add_table(case: Case, rate: float, requests: int) -> None:
    """A CSV log with labels, whose rows are out of order and often share a time."""
    rows = ["time_ms,input_tokens,output_tokens,session_id,tenant_id,slo_class"]
    for _ in range(requests):
        time_ms, session = case.between(0, int(1000 * requests / rate)), case.between(0, requests)
        labels = f"s{session},t{session % 3},{('critical', 'sheddable')[session % 2]}"
        rows.append(f"{time_ms},{case.between(1, 900)},{case.between(1, 40)},{labels}")
    case.flag(trace=case.text_file("trace.csv", "\n".join(rows) + "\n"))
    add_replay_flags(case, has_sessions=True)


def add_spans(case: Case, rate: float, requests: int) -> None:
    """OpenTelemetry's recordings of agents, whose prompts grow."""

    def span(session: int, turn: int) -> Keys:
        start = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=session * 4 / rate + turn / 5)
        tokens = {"input": 100 * turn + case.between(20, 60), "output": case.between(1, 30)}
        return {
            "name": "chat model",
            "trace_id": f"s{session}",
            "start_time": start.isoformat(),
            "end_time": (start + timedelta(seconds=0.1)).isoformat(),
            "attributes": {f"gen_ai.usage.{side}_tokens": it for side, it in tokens.items()},
        }

    sessions = [[span(it, turn) for turn in range(4)] for it in range(requests // 4)]
    lines = "".join(json.dumps({"spans": spans}) + "\n" for spans in sessions)
    case.flag(trace=case.text_file("spans.jsonl", lines))
    add_replay_flags(case, has_sessions=True)


def add_agents(case: Case, rate: float, requests: int) -> None:
    """Weka's recordings of agents, some of which start sub-agents."""

    def calls(start_s: float, first_block: int, count: int) -> list[Keys]:
        return [
            {
                "t": round(start_s + 0.2 * turn, 3),
                "type": "n",
                "in": (turn + 2) * HASH_BLOCK_TOKENS,
                "out": case.between(1, 30),
                "api_time": 0.1,
                "hash_ids": list(range(first_block, first_block + turn + 2)),
            }
            for turn in range(count)
        ]

    lines = []
    for number in range(requests // 6):
        start_s = number * 6 / rate
        steps = calls(start_s, 0, case.between(2, 6))
        if case.chance(0.4):
            inner = calls(start_s + 0.05, 100, case.between(1, 3))
            steps.insert(1, {"t": inner[0]["t"], "type": "subagent", "requests": inner})
        session = {"id": f"s{number}", "block_size": HASH_BLOCK_TOKENS, "requests": steps}
        lines.append(json.dumps(session) + "\n")
    corpus = case.text_file("agents.jsonl", "".join(lines))
    if case.has("agentic benchmark", 0.25):
        case.flag(agentic_scenario="inferencex-agentx-mvp", corpus=corpus)
        case.flag(concurrency=case.pick(1, 6), benchmark_duration="3s")
    else:
        case.flag(trace=corpus)
        case.flags += ["--drop-subagents"] * case.chance(0.2)
        add_replay_flags(case, has_sessions=True)


def add_replay_flags(case: Case, has_sessions: bool) -> None:
    if has_sessions and case.has("closed loop", 0.6):
        drawn = {"think_time_dist": "lognormal:mu=-3,sigma=1,max=1s"}
        pause: Keys = case.pick({}, {}, {"think_time_ms": 1}, {"think_time_ms": 50}, drawn)
        case.flag(session_mode="closed-loop", **pause)
        if case.has("session pool", 0.4):
            case.flag(concurrent_sessions=case.pick(1, 5, 20), **case.some(total_sessions=[60]))
            case.flags += ["--shuffle-corpus"] * case.chance(0.4)
            return
    case.flag(**case.some(0.3, trace_speed=[0.5, 4]))
    if case.has("trace copies", 0.3):
        case.flag(trace_copies=case.pick(2, 3), **case.some(trace_stagger=["0s", "50ms"]))
