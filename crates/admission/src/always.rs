//! AlwaysAdmit and AlwaysDeny.

use crate::prelude::*;

struct Always {
    denies: bool,
}

pub(crate) fn admit(_: &Surroundings) -> Built {
    Ok(Box::new(Always { denies: false }))
}

pub(crate) fn deny(_: &Surroundings) -> Built {
    Ok(Box::new(Always { denies: true }))
}

impl Plugin for Always {
    /// The server's own writes pass, or it could not start.
    fn handles(&self, review: &Review<'_>) -> bool {
        self.denies && !(review.call.user.name == "system:apiserver" && review.call.user.is_in(keelson_kinds::MASTERS))
    }

    fn mutate<'a>(&'a self, review: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        ready(Err(forbidden(&review, object.as_deref(), "admission control is denying all modifications")))
    }
}
