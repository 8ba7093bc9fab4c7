"""The traffic: flags, workload specs with sessions, users and phases, and traces."""

import json

from .case import Case, Keys
from .fleet import MAX_MODEL_LEN, Fleet

CLASSES = ["critical", "standard", "batch", "sheddable", "background"]
HASH_BLOCK_TOKENS = 64


def add_traffic(case: Case, fleet: Fleet) -> None:
    requests = case.pick(40, 120, 300)
    # From idle to far more than the fleet can serve.
    rate: float = case.pick(5, 30, 100, 500) * sum(fleet.replicas)
    # An HPA looks only every 15 s.
    if "KEDA" in case.features and case.chance(0.7):
        rate = requests / case.pick(20, 70)
    kind = case.pick("flags", "clients", "clients", "sessions", "users", "phases", "log", "agents")
    case.features.add(f"traffic from {kind}")
    if kind == "flags":
        add_flags(case, rate, requests)
    elif kind in ("log", "agents"):
        case.command = "replay"
        (add_log if kind == "log" else add_agents)(case, rate, requests)
    else:
        spec = workload_spec(case, fleet, kind, rate, requests)
        case.flag(workload_spec=case.yaml_file("workload.yaml", spec))
    case.flag(seed=case.between(0, 1 << 32))
    if case.has("horizon", 0.2):
        case.flag(horizon=case.between(200_000, 2_000_000))


def add_flags(case: Case, rate: float, requests: int) -> None:
    if case.has("closed loop", 0.4):
        case.flag(concurrency=case.pick(1, 8, 40), think_time_ms=case.pick(0, 30))
    else:
        case.flag(rate=rate)
    case.flag(num_requests=requests, prompt_tokens=case.pick(20, 300), prompt_tokens_stdev=100)
    case.flag(output_tokens=case.pick(3, 40), output_tokens_stdev=case.pick(0, 20))
    case.flag(**case.some(prefix_tokens=[64, 500]))
    if case.has("timeouts", 0.3):
        case.flag(timeout=case.pick(0.02, 0.3, 1))


def workload_spec(case: Case, fleet: Fleet, kind: str, rate: float, requests: int) -> Keys:
    has_classes = case.chance(0.7)
    clients = [client(case, fleet, number, has_classes) for number in range(case.between(1, 4))]
    spec: Keys = {"version": "2", "aggregate_rate": rate, "num_requests": requests}
    if kind == "users":
        case.features.add("closed loop")
        for user in clients[: case.between(1, 2)]:
            del user["rate_fraction"], user["arrival"]
            user |= {"concurrency": case.pick(1, 6, 30), "think_time_us": case.pick(0, 20_000)}
        if not any("rate_fraction" in it for it in clients):
            del spec["aggregate_rate"]
    elif kind == "phases":
        spec["phases"] = [phase(case, it, requests // len(clients)) for it in clients]
    elif kind == "sessions":
        for speaker in clients[: case.between(1, 3)]:
            speaker |= sessions(case)
    else:
        vary_in_time(case, spec, clients)
    return {**spec, "clients": clients}


def client(case: Case, fleet: Fleet, number: int, has_class: bool) -> Keys:
    process = case.pick("poisson", "constant", "gamma", "weibull")
    keys: Keys = {
        "id": f"client-{number}",
        "rate_fraction": case.between(1, 3),
        "arrival": {"process": process, **({"cv": 3} if process in ("gamma", "weibull") else {})},
        "input_distribution": lengths(case, case.pick(10, 150, 500), MAX_MODEL_LEN + 100),
        "output_distribution": lengths(case, case.pick(1, 12, 60), 200),
        **case.some(tenant_id=["a", "b"], slo_target_us=[50_000, 400_000]),
    }
    if has_class:
        keys["slo_class"] = case.pick(*CLASSES)
    if case.chance(0.6):
        group = case.pick(64, 300, 600)
        keys |= {"prefix_group": f"group-{group}", "prefix_length": group}
    if fleet.adapters and case.chance(0.8):
        keys["adapter"] = case.pick(*fleet.adapters)
    if case.has("timeouts", 0.2):
        keys["timeout"] = case.pick(1, 20_000, 300_000, 1_000_000)
    return keys


def lengths(case: Case, mean: int, most: int) -> Keys:
    kind, parameters = case.pick(
        ("constant", {"value": mean}),
        ("exponential", {"mean": mean, "max": most}),
        ("gaussian", {"mean": mean, "std_dev": mean // 2, "min": 1, "max": most}),
        ("empirical", {str(mean): 9, str(most): 1}),
    )
    return {"type": kind, "params": parameters}


def sessions(case: Case) -> Keys:
    rounds = {
        "max_rounds": case.between(2, 6),
        "think_time_us": case.pick(0, 1_000, 200_000),
        **case.some(0.7, context_growth=["accumulate"]),
    }
    return {"reasoning": {"multi_turn": rounds}, **case.some(0.2, closed_loop=[False])}


def phase(case: Case, sender: Keys, requests: int) -> Keys:
    sender["phase"] = "warmup" if sender["id"] == "client-0" else sender["id"]
    return {"name": sender["phase"], "num_requests": requests, **case.some(concurrency=[1, 12])}


def vary_in_time(case: Case, spec: Keys, clients: list[Keys]) -> None:
    if case.has("rate curve", 0.25):
        points = [{"at": "0s", "factor": 0.2}, {"at": "300ms", "factor": 3}]
        spec["rate_curve"] = {"points": points, "repeat": case.chance(0.5)}
    elif case.has("windows", 0.25):
        spans = [(0, 300_000), (2_000_000, 2_500_000)]
        clients[0]["lifecycle"] = {"windows": [{"start_us": a, "end_us": b} for a, b in spans]}
    if len(clients) > 1 and case.has("cohort", 0.3):
        spec["cohorts"] = [{**clients.pop(), "population": case.between(2, 20)}]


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
        add_replay_flags(case, has_sessions=True)


def add_replay_flags(case: Case, has_sessions: bool) -> None:
    if has_sessions and case.has("closed loop", 0.6):
        case.flag(session_mode="closed-loop", **case.some(think_time_ms=[1, 50]))
        if case.has("session pool", 0.4):
            case.flag(concurrent_sessions=case.pick(1, 5, 20))
            return
    case.flag(**case.some(0.3, trace_speed=[0.5, 4], trace_copies=[2, 3]))
