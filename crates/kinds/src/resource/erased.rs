//! Hides the type of a strategy, so that the registry is compiled once for all kinds.

use std::marker::PhantomData;
use std::sync::Arc;

use keelson_api::{Object, Profile};
use keelson_object::schema::StructType;
use keelson_object::time::Time;
use keelson_object::view::{Places, Report, Structure};
use keelson_object::{ConformError, Value};

use super::{Behaviour, Conversion, WriteRules};
use crate::strategy::ViewOf;
use crate::table::{Column, Row};
use crate::{Context, Facet, Strategy};

pub(super) struct ErasedStrategy<S>(pub PhantomData<S>);

impl<S: Strategy> Behaviour for ErasedStrategy<S> {
    fn conform(&self, document: &Value) -> Result<(Object, Vec<String>), ConformError> {
        Object::conform(ViewOf::<S::Kind>::TYPE, document)
    }

    fn default(&self, object: &mut Object, profile: &Profile) {
        S::default(object.edit(), profile);
    }

    fn columns(&self) -> &[Column] {
        S::COLUMNS
    }

    fn stand_ins(&self) -> &[&str] {
        S::STAND_INS
    }

    fn row(&self, object: &Object, now: Time) -> Row {
        S::row(object.view(), now)
    }

    fn permanence(&self, object: &Object) -> Option<&'static str> {
        S::permanence(object.view())
    }

    fn grace_period(&self, object: &Object, requested: Option<i64>) -> i64 {
        S::grace_period(object.view(), requested)
    }

    fn terminate(&self, object: &mut Object, now: Time) {
        S::terminate(object.edit(), now);
    }

    fn is_held(&self, object: &Object) -> bool {
        S::is_held(object.view())
    }
}

impl<S: Strategy> WriteRules for ErasedStrategy<S> {
    fn prepare(&self, object: &mut Object, old: Option<&Object>, cx: &Context<'_>) {
        S::prepare(object.edit(), old.map(Object::view), cx);
    }

    fn starts_generation(&self, object: &Object, old: &Object) -> bool {
        S::starts_generation(object.view(), old.view())
    }

    fn validate(&self, object: &Object, old: Option<&Object>, cx: &Context<'_>, report: &mut Report) {
        let places = Places::default();
        S::validate(places.view(object), old.map(|old| places.view(old)), cx, report);
    }

    fn warn(&self, object: &Object, old: Option<&Object>, cx: &Context<'_>, report: &mut Report) {
        let places = Places::default();
        S::warn(places.view(object), old.map(|old| places.view(old)), cx, report);
    }

    fn canonicalize(&self, object: &mut Object) {
        S::canonicalize(object.edit());
    }

    fn is_nameless(&self) -> bool {
        S::IS_NAMELESS
    }
}

pub(super) struct ErasedFacet<F>(pub PhantomData<F>);

impl<F: Facet> WriteRules for ErasedFacet<F> {
    fn prepare(&self, object: &mut Object, old: Option<&Object>, cx: &Context<'_>) {
        if let Some(old) = old {
            F::prepare(object.edit(), old.view(), cx);
        }
    }

    fn validate(&self, object: &Object, old: Option<&Object>, cx: &Context<'_>, report: &mut Report) {
        let places = Places::default();
        F::validate(places.view(object), places.view(old.unwrap_or(object)), cx, report);
    }

    fn warn(&self, object: &Object, old: Option<&Object>, cx: &Context<'_>, report: &mut Report) {
        let places = Places::default();
        F::warn(places.view(object), places.view(old.unwrap_or(object)), cx, report);
    }
}

/// Applies the rules of the stored version to objects of another.
pub(super) struct Converted {
    pub stored: Arc<dyn WriteRules>,
    pub conversion: Conversion,
}

impl Converted {
    fn edit(&self, object: &mut Object, edit: impl FnOnce(&mut Object)) {
        let mut stored = (self.conversion.to_stored)(object);
        edit(&mut stored);
        let mut edited = (self.conversion.from_stored)(&stored);
        edited.set_type(&object.type_meta().api_version(), &object.type_meta().kind());
        *object = edited;
    }
}

impl WriteRules for Converted {
    fn prepare(&self, object: &mut Object, old: Option<&Object>, cx: &Context<'_>) {
        self.edit(object, |stored| self.stored.prepare(stored, old.map(self.conversion.to_stored).as_ref(), cx));
    }

    fn starts_generation(&self, object: &Object, old: &Object) -> bool {
        let convert = self.conversion.to_stored;
        self.stored.starts_generation(&convert(object), &convert(old))
    }

    fn validate(&self, object: &Object, old: Option<&Object>, cx: &Context<'_>, report: &mut Report) {
        let convert = self.conversion.to_stored;
        self.stored.validate(&convert(object), old.map(convert).as_ref(), cx, report);
    }

    fn warn(&self, object: &Object, old: Option<&Object>, cx: &Context<'_>, report: &mut Report) {
        let convert = self.conversion.to_stored;
        self.stored.warn(&convert(object), old.map(convert).as_ref(), cx, report);
    }

    fn canonicalize(&self, object: &mut Object) {
        self.edit(object, |stored| self.stored.canonicalize(stored));
    }
}

/// Gives objects of another version the defaults and the columns of the stored one.
pub(super) struct Mirrored {
    pub ty: &'static StructType,
    pub conversion: Conversion,
    pub stored: Arc<dyn Behaviour>,
}

impl Behaviour for Mirrored {
    fn conform(&self, document: &Value) -> Result<(Object, Vec<String>), ConformError> {
        Object::conform(self.ty, document)
    }

    fn default(&self, object: &mut Object, profile: &Profile) {
        let mut stored = (self.conversion.to_stored)(object);
        self.stored.default(&mut stored, profile);
        *object = (self.conversion.from_stored)(&stored);
    }

    fn columns(&self) -> &[Column] {
        self.stored.columns()
    }

    fn row(&self, object: &Object, now: Time) -> Row {
        self.stored.row(&(self.conversion.to_stored)(object), now)
    }
}
