//! `keelson history`: the changes to an object, and putting an earlier version back.

mod options;
mod remote;
mod show;

use std::ffi::OsString;

use keelson_object::{Map, Value};

use self::options::{Action, Options};
use self::remote::{Located, Remote};
use crate::{Result, print};

pub const HELP: &str = "Show who changed an object and how, or put an earlier version back.

  -n, --namespace NAME   The object's namespace; by default the context's.
  --limit N              How many of the latest changes to list; 20 by default.
  --before VERSION       List only older changes.
  --brief                List them without diffs.
  --show VERSION         Print one version whole.
  --show-secrets         Show the values of a Secret.
  --restore VERSION      Write that version back, even if the object is deleted.
  --dry-run              With --restore: check that the server would accept it.
  --color WHEN           auto, always or never.
  --kubeconfig FILE      By default $KUBECONFIG, or else ~/.kube/config.
  --context NAME         By default the current one.";
/// What a restore takes from the earlier version's metadata. The rest describes the object's life, which has moved on.
const RESTORED_METADATA: [&str; 4] = ["name", "namespace", "labels", "annotations"];

pub fn run(words: &[OsString]) -> Result<()> {
    let options = Options::parse(words)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // A server's error can quote what any user wrote.
    runtime.block_on(act(&options)).map_err(|error| show::inert(&error.to_string()).into())
}

async fn act(options: &Options) -> Result<()> {
    let remote = Remote::connect(options)?;
    let object = remote.locate(options).await?;
    let reveal = options.shows_secrets;
    match options.action {
        Action::List => {
            // One more than is shown, to compare the first with.
            let history = remote.history(&object, options.before, options.limit + 1, reveal).await?;
            print(&show::changes(&history, options));
        }
        Action::Show(revision) => print(&show::whole(&version(&remote, &object, revision, reveal).await?)),
        Action::Restore(revision) => {
            let earlier = version(&remote, &object, revision, true).await?;
            let current = remote.current(&object).await?;
            let query = if options.is_dry_run {
                "fieldManager=keelson-history&dryRun=All"
            } else {
                "fieldManager=keelson-history"
            };
            let (method, path) =
                if current.is_some() { ("PUT", object.path()) } else { ("POST", object.collection_path()) };
            remote.expect(method, &format!("{path}?{query}"), &restored(earlier, current.as_ref())).await?;
            let note = if options.is_dry_run { " (dry run)" } else { "" };
            print(&format!("{} restored to version {revision}{note}\n", show::inert(&object.to_string())));
        }
    }
    Ok(())
}

/// The object as one change left it.
async fn version(remote: &Remote, object: &Located, revision: u64, reveal: bool) -> Result<Value> {
    let history = remote.history(object, Some(revision + 1), 1, reveal).await?;
    let change = history.at("items").items().iter().find(|one| one.text_at("resourceVersion") == revision.to_string());
    let change = change.ok_or_else(|| format!("{object} has no version {revision}; choose one from its history"))?;
    match (change.at("object"), change.text_at("error")) {
        (Value::Null, "") => {
            Err(format!("version {revision} is the deletion of {object}; choose the one before").into())
        }
        (Value::Null, error) => Err(error.into()),
        (found, _) => Ok(found.clone()),
    }
}

/// The body that puts a version back. It keeps the current resourceVersion, so a change made meanwhile is a conflict.
fn restored(mut earlier: Value, current: Option<&Value>) -> Value {
    let mut metadata = current.and_then(|current| current.at("metadata").as_map()).cloned().unwrap_or_else(Map::new);
    for key in RESTORED_METADATA {
        metadata.insert(key, earlier.at("metadata").at(key));
    }
    metadata.retain(|key, value| key != "managedFields" && !value.is_null());
    if let Some(object) = earlier.as_map_mut() {
        object.insert("metadata", metadata);
    }
    earlier
}
