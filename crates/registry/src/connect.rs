//! Admission for a connection to a kubelet or a backend. What is judged is the options in its URL.

use std::sync::Arc;

use keelson_api::{Object, Profile};
use keelson_kinds::table::{Column, Row};
use keelson_kinds::{Behaviour, Resource};
use keelson_object::schema::StructType;
use keelson_object::time::Time;
use keelson_object::{ConformError, Status, Value};

use crate::seams::{Operation, Review};
use crate::{Call, Collection};

/// A kind such as PodExecOptions, which has no defaults and is never printed.
struct Options(&'static StructType);

impl Behaviour for Options {
    fn conform(&self, document: &Value) -> Result<(Object, Vec<String>), ConformError> {
        Object::conform(self.0, document)
    }

    fn default(&self, _: &mut Object, _: &Profile) {}

    fn columns(&self) -> &[Column] {
        &[]
    }

    fn row(&self, _: &Object, _: Time) -> Row {
        Row { cells: Vec::new(), conditions: Vec::new() }
    }
}

impl Collection {
    /// Asks both phases of admission about a CONNECT with options of type `ty`, and returns them as admitted.
    pub async fn admit_connection(
        &self,
        call: &Call,
        ty: &'static StructType,
        options: &Value,
    ) -> Result<Object, Status> {
        let (kind, behaviour) = (ty.short_name().into(), Arc::new(Options(ty)));
        let subject = Resource { kind, ty: Some(ty), behaviour, ..self.resource().clone() };
        let mut options = Object::conform(ty, options).map_err(Status::bad_request)?.0;
        options.set_type(&subject.api_version, &subject.kind);
        if let Some(admission) = self.family.shared.admission.get() {
            let (operation, name) = (Operation::Connect, &call.name);
            let review = Review { collection: self, subject: &subject, call, operation, name, old: None };
            admission.mutate(review, Some(&mut options)).await?;
            admission.validate(review, Some(&options)).await?;
        }
        Ok(options)
    }
}
