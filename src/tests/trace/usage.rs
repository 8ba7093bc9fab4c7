//! Providers' usage logs, whose fields add up in different ways.

use super::testing::*;

fn line(usage: &str) -> String {
    format!("{{\"time_s\": 1, \"usage\": {{{usage}}}}}\n")
}

#[test]
fn each_providers_fields_give_the_whole_prompt_and_reply() {
    for usage in [
        // Anthropic
        r#""input_tokens": 3, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 97,
           "cache_creation": {"ephemeral_5m_input_tokens": 97}, "output_tokens": 50"#,
        r#""input_tokens": 700, "cache_read_input_tokens": 300, "cache_creation_input_tokens": null,
           "output_tokens": 50"#,
        // Bedrock's Converse, and its invocation metrics
        r#""inputTokens": 600, "cacheReadInputTokens": 300, "cacheWriteInputTokens": 100,
           "outputTokens": 50, "totalTokens": 1050"#,
        r#""inputTokenCount": 1, "cacheReadInputTokenCount": 999, "outputTokenCount": 50"#,
        // OpenAI's two APIs
        r#""prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 900},
           "completion_tokens": 50, "completion_tokens_details": {"reasoning_tokens": 30}"#,
        r#""input_tokens": 1000, "input_tokens_details": {"cached_tokens": 900},
           "output_tokens": 50, "total_tokens": 1050"#,
        // DeepSeek
        r#""prompt_tokens": 1000, "prompt_cache_hit_tokens": 900, "prompt_cache_miss_tokens": 100,
           "completion_tokens": 50"#,
        // LiteLLM in front of Anthropic
        r#""prompt_tokens": 1000, "cache_read_input_tokens": 900, "completion_tokens": 50,
           "prompt_tokens_details": {"cached_tokens": 900}"#,
        // Gemini
        r#""promptTokenCount": 960, "cachedContentTokenCount": 900, "toolUsePromptTokenCount": 40,
           "candidatesTokenCount": 20, "thoughtsTokenCount": 30"#,
        // A total shows what the names do not.
        r#""prompt_tokens": 1000, "completion_tokens": 40, "total_tokens": 1050,
           "completion_tokens_details": {"reasoning_tokens": 10}"#,
        r#""input_tokens": 600, "cache_read_tokens": 400, "output_tokens": 50, "total_tokens": 1050"#,
        r#""input_tokens": 1000, "cache_read_input_tokens": 400, "output_tokens": 50, "total_tokens": 1050"#,
    ] {
        assert_eq!(read(line(usage)).0, [(0, 1_000, 50)], "{usage}");
    }
    let table = "time_s,Input tokens,Cache read input tokens,osl\n1,3,997,50\n2,1000,,50";
    assert_eq!(totals(&read(table).0), (2, 2_000, 100));
}

#[test]
fn a_field_that_first_shows_late_in_a_log_still_counts() {
    let plain = line(r#""input_tokens": 1, "output_tokens": 1"#).repeat(1_500);
    let cached = line(r#""input_tokens": 1, "cache_read_input_tokens": 99, "output_tokens": 1"#);
    assert_eq!(totals(&read(plain + &cached).0), (1_501, 1_600, 1_501));
}

#[test]
fn a_field_that_may_or_may_not_add_is_left_to_the_user() {
    let table = |name| format!("time_s,input_tokens,{name},osl\n1,700,0,5\n2,300,200,5\n3,3,997,5");
    assert_refused(
        table("cache_read_tokens"),
        "line 3: `cache_read_tokens` may or may not be a part",
    );
    assert_refused(table("cached_tokens"), "line 4: `cached_tokens` is too large to be a part");
    let prompts = |flag| totals(&replay(saved(table("cached_tokens")).path(), flag).0).1;
    assert_eq!(prompts("--input-column input_tokens+cached_tokens"), 2_200);
    assert_eq!(prompts("--input-column input_tokens"), 1_003);
}

#[test]
fn spans_whose_input_leaves_out_the_cache_get_it_back() {
    let prompts = |inputs: [u32; 2]| {
        let spans = inputs.map(|input| {
            serde_json::json!({"name": "chat m", "start_time": "2024-03-15T09:30:00Z", "attributes": {
                "gen_ai.usage.input_tokens": input, "gen_ai.usage.output_tokens": 1,
                "gen_ai.usage.cache_read.input_tokens": 100,
            }})
        });
        totals(&read(serde_json::json!({"spans": spans}).to_string()).0).1
    };
    assert_eq!([prompts([150, 300]), prompts([3, 300])], [450, 503]);
}

/// For each request, the most tokens that it has in common with an earlier one.
fn repeated_tokens(log: &str, flags: &str) -> Vec<u32> {
    let sent = requests(saved(log).path(), flags);
    let most = |at: usize| sent[..at].iter().map(|it| common_tokens(it, &sent[at])).max();
    (0..sent.len()).map(|at| most(at).unwrap_or(0)).collect()
}

#[test]
fn cached_tokens_repeat_an_earlier_request_and_conversations_stay_apart() {
    // Two conversations, and three requests with one system prompt.
    let rows = [
        "1,5000,0,9",
        "2,5010,0,9",
        "3,6000,4992,9",
        "4,7000,4992,9",
        "5,8000,5888,9",
        "6,3000,2048,9",
        "7,3500,2048,9",
        "8,2900,2048,9",
    ];
    let log =
        |rows: &[&str]| format!("time_s,prompt_tokens,cached_tokens,osl\n{}", rows.join("\n"));
    let expected = [0, 0, 4_992, 4_992, 5_888, 0, 2_048, 2_048];
    assert_eq!(repeated_tokens(&log(&rows), ""), expected);
    assert_eq!(repeated_tokens(&log(&Vec::from_iter(rows.into_iter().rev())), ""), expected);
    assert_eq!(repeated_tokens(&log(&rows), "--input-column prompt_tokens"), [0; 8]);
    let sent = requests(saved(log(&rows)).path(), "");
    assert_eq!(common_tokens(&sent[2], &sent[3]), 0);
    assert!(read(log(&rows)).1.contains("19968 of the 22016 cached tokens"));
}

#[test]
fn a_session_repeats_its_own_last_request_and_a_write_to_the_cache_repeats_nothing() {
    let log =
        "time_s,session_id,input_tokens,cache_read_input_tokens,cache_creation_input_tokens,osl
1,a,500,0,1000,9\n2,b,5,0,1000,9\n3,a,500,1000,700,9\n4,b,5,0,1000,9";
    assert_eq!(repeated_tokens(log, ""), [0, 0, 1_000, 0]);
    let sent = requests(saved(log).path(), "");
    assert_eq!(common_tokens(&sent[0], &sent[2]), 1_000);
}

#[test]
fn usage_that_is_summed_over_requests_is_refused() {
    let log = |name: &str, count: &str| {
        format!("time_s,{name},input_tokens,output_tokens\n0,1,9,2\n60,{count},450,100\n")
    };
    for name in ["num_model_requests", "Requests", "usage.request_count", "count"] {
        assert_refused(log(name, "50"), &format!("line 3: {name} `50` makes the row a sum"));
    }
    assert_refused(log("requests", "\"1,200\""), "line 3: requests `1,200` makes the row a sum");
    for (name, count) in [("num_requests", "1"), ("requests", "chat"), ("tools.count", "3")] {
        assert_eq!(read(log(name, count)).0, [(0, 9, 2), (60_000_000, 450, 100)], "{name}");
    }
}
