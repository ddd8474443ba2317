//! Limits on concurrent requests, and the order of events when the server stops.

use anyhow::Result;
use keelson_object::{Value, value};
use keelson_testkit::{Server, until};

use crate::requests::{Gate, MAPS, create, get, named, post, trust_developers};
use crate::{KEELSON, start};

const FLOW: &str = "/apis/flowcontrol.apiserver.k8s.io/v1";

async fn with_flags(flags: &str) -> Result<Server> {
    let server = Server::start(KEELSON, &flags.split(' ').map(String::from).collect::<Vec<_>>()).await?;
    trust_developers(&server).await.map(|()| server)
}

/// Puts alice on a level with one seat, and returns the level's UID.
async fn confine_alice(server: &Server, response: Value) -> Result<String> {
    let limited = value!({"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": response});
    let level = value!({"metadata": {"name": "one"}, "spec": {"type": "Limited", "limited": limited}});
    let level = create(server, &format!("{FLOW}/prioritylevelconfigurations"), level).await?;
    let rule = value!({
        "subjects": [{"kind": "User", "user": {"name": "alice"}}],
        "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["default"]}],
    });
    let spec = value!({"priorityLevelConfiguration": {"name": "one"}, "matchingPrecedence": 500, "rules": [rule]});
    create(server, &format!("{FLOW}/flowschemas"), value!({"metadata": {"name": "one"}, "spec": spec})).await?;
    Ok(level.at("metadata").text_at("uid").into())
}

async fn metric_appears(server: &Server, line: &str) -> Result<()> {
    let has_it = |text: &Value| text.as_str().is_some_and(|text| text.lines().any(|own| own == line));
    until(line, async || Ok(has_it(&get(server, "admin", "/metrics").await?.body).then_some(()))).await
}

#[tokio::test]
async fn a_full_level_queues_then_refuses_and_spares_other_levels() -> Result<()> {
    let server = with_flags("--max-requests-inflight=80 --max-mutating-requests-inflight=40").await?;
    let queuing = value!({"type": "Queue", "queuing": {"queues": 1, "handSize": 1, "queueLengthLimit": 1}});
    let (level, gate) = (confine_alice(&server, queuing).await?, Gate::install(&server).await?);
    let queued = async {
        gate.reached().await?;
        get(&server, "alice", MAPS).await
    };
    let others = async {
        metric_appears(
            &server,
            r#"apiserver_flowcontrol_current_inqueue_requests{flow_schema="one",priority_level="one"} 1"#,
        )
        .await?;
        let (refused, spared) = (get(&server, "alice", MAPS).await?, get(&server, "bob", MAPS).await?);
        assert_eq!((refused.code, refused.headers["retry-after"].to_str()?, spared.code), (429, "1", 200));
        assert_eq!(refused.headers["x-kubernetes-pf-prioritylevel-uid"], level);
        gate.open();
        Ok(())
    };
    let (held, queued, ()) = tokio::try_join!(post(&server, "alice", MAPS, named("a")), queued, others)?;
    assert_eq!((held.code, queued.body.at("items").items().len()), (201, 1));
    let counted = r#"apiserver_flowcontrol_rejected_requests_total{flow_schema="one",priority_level="one",reason="queue-full"} 1"#;
    metric_appears(&server, counted).await
}

#[tokio::test]
async fn an_open_watch_holds_no_seat() -> Result<()> {
    let server = with_flags("--max-requests-inflight=80 --max-mutating-requests-inflight=40").await?;
    confine_alice(&server, value!({"type": "Reject"})).await?;
    let client = server.client("alice").await?;
    let watch = client.send(http::Request::get(format!("{MAPS}?watch=1")).body(Vec::new().into())?).await?;
    assert_eq!((watch.status().as_u16(), get(&server, "alice", MAPS).await?.code), (200, 200));
    Ok(())
}

#[tokio::test]
async fn without_fairness_reads_and_writes_have_a_limit_each() -> Result<()> {
    let server = with_flags("--enable-priority-and-fairness=false --max-mutating-requests-inflight=1").await?;
    let gate = Gate::install(&server).await?;
    let others = async {
        gate.reached().await?;
        let secrets = "/api/v1/namespaces/default/secrets";
        let codes = [
            post(&server, "bob", secrets, named("b")).await?.code,
            get(&server, "bob", secrets).await?.code,
            post(&server, "admin", secrets, named("b")).await?.code,
        ];
        gate.open();
        Ok(codes)
    };
    let (held, codes) = tokio::try_join!(post(&server, "alice", MAPS, named("a")), others)?;
    assert_eq!((held.code, codes), (201, [429, 200, 201]));
    Ok(())
}

#[tokio::test]
async fn a_request_that_runs_out_of_time_is_answered_and_its_write_still_ends() -> Result<()> {
    let server = start().await?;
    let gate = Gate::install(&server).await?;
    assert_eq!(post(&server, "admin", &format!("{MAPS}?timeout=50ms"), named("a")).await?.code, 504);
    gate.open();
    until("it is stored", async || Ok((get(&server, "admin", &format!("{MAPS}/a")).await?.code == 200).then_some(())))
        .await
}

#[tokio::test]
async fn a_stopping_server_turns_unready_sends_clients_on_and_finishes_its_writes() -> Result<()> {
    let mut server = with_flags("--shutdown-send-retry-after").await?;
    let gate = Gate::install(&server).await?;
    let stopping = async {
        gate.reached().await?;
        server.ask_to_stop()?;
        let sent_on =
            until("it refuses", async || Ok(Some(get(&server, "bob", MAPS).await?).filter(|reply| reply.code == 429)))
                .await?;
        let probes = [get(&server, "", "/readyz").await?.code, get(&server, "", "/livez").await?.code];
        assert_eq!((sent_on.headers["retry-after"].to_str()?, probes), ("5", [500, 200]));
        gate.open();
        Ok(())
    };
    assert_eq!(tokio::try_join!(post(&server, "alice", MAPS, named("a")), stopping)?.0.code, 201);
    assert!(server.exit_status().await?.success());
    server.restart().await?;
    assert_eq!(get(&server, "admin", &format!("{MAPS}/a")).await?.code, 200);
    Ok(())
}

#[tokio::test]
async fn during_the_delay_an_unready_server_still_serves() -> Result<()> {
    let server = with_flags("--shutdown-delay-duration=10m").await?;
    server.ask_to_stop()?;
    until("it is unready", async || Ok((get(&server, "", "/readyz").await?.code == 500).then_some(()))).await?;
    assert_eq!(post(&server, "alice", MAPS, named("a")).await?.code, 201);
    Ok(())
}
