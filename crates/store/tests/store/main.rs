//! What every store must do, and what the embedded one adds.

#![allow(clippy::unwrap_used, reason = "a failure here is a failed test")]

#[macro_use]
mod behaviour;
mod embedded;
mod history;

macro_rules! on_the_embedded_store {
    ($($check:ident),*) => {$(
        mod $check {
            use keelson_store::{EmbeddedStore, Limits};

            #[tokio::test]
            async fn on_disk() {
                let folder = tempfile::tempdir().unwrap();
                crate::behaviour::$check(&EmbeddedStore::open(folder.path(), Limits::default()).unwrap()).await;
            }

            #[tokio::test]
            async fn in_memory() {
                crate::behaviour::$check(&EmbeddedStore::in_memory(Limits::default()).unwrap()).await;
            }
        }
    )*};
}

for_every_check!(on_the_embedded_store);
