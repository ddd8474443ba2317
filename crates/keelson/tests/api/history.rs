//! The history API, and `keelson history`.

use std::process::Command;

use anyhow::Result;
use keelson_object::{Value, base64, value};
use keelson_testkit::{Reply, Server};

use crate::KEELSON;
use crate::requests::{MAPS, create, get, named, trust_developers};

const HISTORY: &str = "/apis/history.keelson/v1/namespaces/default";

async fn start() -> Result<Server> {
    Server::start(KEELSON, &["--history".into()]).await
}

/// What the command prints, or else its complaint.
fn history(server: &Server, user: &str, words: &str) -> Result<Result<String, String>> {
    let mut command = Command::new(KEELSON);
    let output = command.arg("history").args(words.split(' ')).env("KUBECONFIG", server.kubeconfig(user)?).output()?;
    Ok(if output.status.success() {
        Ok(String::from_utf8(output.stdout)?)
    } else {
        Err(String::from_utf8(output.stderr)?)
    })
}

fn map(text: &str) -> Value {
    value!({"metadata": {"name": "a", "labels": {"text": (text.len().to_string())}}, "data": {"k": text}})
}

fn version(object: &Value) -> &str {
    object.at("metadata").text_at("resourceVersion")
}

#[tokio::test]
async fn changes_are_listed_with_their_authors_and_diffs_after_a_deletion_and_a_restart() -> Result<()> {
    let (mut server, path) = (start().await?, format!("{MAPS}/a"));
    trust_developers(&server).await?;
    let first = create(&server, MAPS, map("one")).await?;
    let request = http::Request::put(format!("{path}?fieldManager=editor")).body(map("three").to_string().into())?;
    let second = Reply::fetch(&server.client("alice").await?, request).await?.body;
    server.expect(200, "DELETE", &path, &Value::Null).await?;
    server.restart().await?;

    let text = history(&server, "admin", "cm/a").unwrap().unwrap();
    let headings: Vec<Vec<_>> =
        text.lines().filter(|line| line.contains("  by ")).map(|line| line.split("  ").collect()).collect();
    assert_eq!(headings.iter().map(|parts| parts[1]).collect::<Vec<_>>(), ["Created", "Updated", "Deleted"]);
    assert_eq!([headings[1][0], headings[1][3]], [version(&second), "by alice (editor)"]);
    assert!(headings[1][2] >= first.at("metadata").text_at("creationTimestamp"));
    assert!(text.contains("\n-   k: one\n+   k: three\n") && !text.contains('\x1b'), "{text}");
    assert!(history(&server, "admin", "configmap a --color=always")?.unwrap().contains("\x1b[31m-   k: one\x1b[0m"));

    let latest = history(&server, "admin", "ConfigMap/a -n default --limit 1 --brief")?.unwrap();
    assert!(latest.lines().count() == 2 && latest.contains("add --before") && latest.contains("Deleted"), "{latest}");
    let older = history(&server, "admin", &format!("cm/a --before {}", version(&second)))?.unwrap();
    assert!(older.contains("Created") && !older.contains("Updated"), "{older}");
    assert!(history(&server, "admin", &format!("cm/a --show {}", version(&first)))?.unwrap().contains("\n  k: one\n"));
    for object in ["ns/default", "clusterroles.rbac.authorization.k8s.io/system:basic-user"] {
        assert!(history(&server, "admin", object)?.unwrap().contains("Created"));
    }
    Ok(())
}

#[tokio::test]
async fn a_version_is_put_back_through_admission_even_after_a_deletion() -> Result<()> {
    let (server, path) = (start().await?, format!("{MAPS}/a"));
    let first = create(&server, MAPS, map("one")).await?;
    let restore = format!("cm/a --restore {}", version(&first));
    let second = server.expect(200, "PUT", &path, &map("three")).await?;
    assert!(history(&server, "admin", &format!("{restore} --dry-run"))?.unwrap().contains("(dry run)"));
    assert_eq!(get(&server, "admin", &path).await?.body, second);
    for is_same_object in [true, false] {
        history(&server, "admin", &restore)?.unwrap();
        let now = get(&server, "admin", &path).await?.body;
        assert_eq!(
            [now.at("data"), now.at("metadata").at("labels")],
            [first.at("data"), first.at("metadata").at("labels")]
        );
        assert_eq!(now.at("metadata").at("uid") == first.at("metadata").at("uid"), is_same_object);
        server.expect(200, "DELETE", &path, &Value::Null).await?;
    }

    let none_left = value!({"metadata": {"name": "q"}, "spec": {"hard": {"configmaps": "0"}}, "status": {"hard": {"configmaps": "0"}, "used": {"configmaps": "0"}}});
    create(&server, "/api/v1/namespaces/default/resourcequotas", none_left.clone()).await?;
    server.expect(200, "PUT", "/api/v1/namespaces/default/resourcequotas/q/status", &none_left).await?;
    assert!(history(&server, "admin", &restore)?.unwrap_err().contains("exceeded quota"));
    Ok(())
}

#[tokio::test]
async fn history_takes_its_own_right_and_the_right_to_read_the_object() -> Result<()> {
    let (server, rbac) = (start().await?, "/apis/rbac.authorization.k8s.io/v1/namespaces/default");
    let first = create(&server, MAPS, map("one")).await?;
    let grant = async |name: &str, user: &str, group: &str| {
        let rules = value!([{"apiGroups": [group], "resources": ["configmaps"], "verbs": ["get"]}]);
        create(&server, &format!("{rbac}/roles"), value!({"metadata": {"name": name}, "rules": rules})).await?;
        let binding = value!({"metadata": {"name": name}, "subjects": [{"kind": "User", "name": user}], "roleRef": {"kind": "Role", "name": name}});
        create(&server, &format!("{rbac}/rolebindings"), binding).await
    };
    grant("object", "alice", "").await?;
    grant("past", "bob", "history.keelson").await?;
    assert!(history(&server, "alice", "cm/a")?.unwrap_err().contains(r#"in API group "history.keelson""#));
    assert!(history(&server, "bob", "cm/a")?.unwrap_err().contains(r#"in API group """#));
    assert_eq!(get(&server, "", &format!("{HISTORY}/configmaps/a")).await?.code, 403);
    grant("both", "alice", "history.keelson").await?;
    assert!(history(&server, "alice", "cm/a")?.unwrap().contains("k: one"));
    assert!(history(&server, "alice", "cm/a -n kube-system")?.unwrap_err().contains("forbidden"));
    let restore = format!("cm/a --restore {}", version(&first));
    assert!(history(&server, "alice", &restore)?.unwrap_err().contains("cannot update"));
    Ok(())
}

#[tokio::test]
async fn the_values_of_a_secret_are_hidden_unless_asked_for() -> Result<()> {
    let (server, secrets) = (start().await?, "/api/v1/namespaces/default/secrets");
    let secret = |text: &str| value!({"metadata": {"name": "s", "annotations": {"copy": text}}, "stringData": {"moved": text, "same": "constant"}});
    let first = create(&server, secrets, secret("hunter2")).await?;
    server.expect(200, "PUT", &format!("{secrets}/s"), &secret("hunter3")).await?;
    let sent = get(&server, "admin", &format!("{HISTORY}/secrets/s")).await?.body.to_string();
    let text = history(&server, "admin", "secret/s")?.unwrap();
    assert!([&sent, &text].iter().all(|all| !all.contains("hunter") && !all.contains(&base64::encode("hunter"))));
    assert!(text.contains("\n-   moved: (hidden") && !text.contains("\n-   same:"), "{text}");
    assert!(history(&server, "admin", "secret/s --show-secrets")?.unwrap().contains(&base64::encode("hunter2")));
    history(&server, "admin", &format!("secret/s --restore {}", version(&first)))?.unwrap();
    assert_eq!(get(&server, "admin", &format!("{secrets}/s")).await?.body.at("data"), first.at("data"));
    Ok(())
}

#[tokio::test]
async fn what_users_wrote_cannot_steer_the_terminal() -> Result<()> {
    let server = start().await?;
    let request = http::Request::post(MAPS).header("impersonate-user", "eve\u{9b}2J\u{202e}".as_bytes());
    let request = request.header("impersonate-group", "system:masters");
    let body = map("\x1b]0;title\x07\r\u{9b}\u{202e}").to_string();
    let made = Reply::fetch(&server.client("admin").await?, request.body(body.into())?).await?.body;
    for words in ["cm/a".into(), format!("cm/a --show {}", version(&made)), "cm/\x1b[2J".into()] {
        let (Ok(text) | Err(text)) = history(&server, "admin", &words)?;
        assert!(text.contains('\\') && text.chars().all(|c| c == '\n' || c == ' ' || c.is_ascii_graphic()), "{text:?}");
    }
    Ok(())
}

#[tokio::test]
async fn mistakes_are_refused_and_discovery_shows_nothing() -> Result<()> {
    let mut server = start().await?;
    create(&server, MAPS, named("a")).await?;
    server.expect(200, "DELETE", &format!("{MAPS}/a"), &Value::Null).await?;
    for (code, method, path) in [
        (404, "GET", "configmaps"),
        (404, "GET", "configmaps/never"),
        (404, "GET", "configmaps/a/status"),
        (404, "GET", "configmaps/a?version=v2"),
        (404, "GET", "nodes/a"),
        (404, "GET", "bindings/a"),
        (405, "DELETE", "configmaps/a"),
        (400, "GET", "configmaps/a?limit=0"),
        (400, "GET", "configmaps/a?before=x"),
    ] {
        server.expect(code, method, &format!("{HISTORY}/{path}"), &Value::Null).await?;
    }
    let past = get(&server, "admin", &format!("{HISTORY}/configmaps/a")).await?.body;
    let deletion = format!("cm/a --restore {}", past.at("items").items()[1].text_at("resourceVersion"));
    for (words, complaint) in [
        ("cm", "name one object"),
        ("gizmo/a", "no resource \"gizmo\""),
        ("cm/never", "has no history"),
        ("cm/a --restore 999999", "has no version 999999"),
        (&deletion, "is the deletion"),
        ("cm/a --limit", "needs a value"),
        ("cm/a --dry-run", "goes with --restore"),
        ("cm/a --context other", "no kubeconfig has the context"),
    ] {
        let error = history(&server, "admin", words)?.unwrap_err();
        assert!(error.contains(complaint), "{words}: {error}");
    }
    for path in ["/apis", "/", "/openapi/v3", "/apis/apiregistration.k8s.io/v1/apiservices"] {
        assert!(!get(&server, "admin", path).await?.body.to_string().contains("history"), "{path}");
    }
    server.restart_with("--history=false").await?;
    assert!(history(&server, "admin", "cm/a")?.unwrap_err().contains("started with --history"));
    let refusal = server.restart_with("--history-max-age=1h").await.unwrap_err();
    assert!(refusal.to_string().contains("--history-max-age needs --history"));
    Ok(())
}
