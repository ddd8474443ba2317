//! What the configuration lets nobody use unless a quota covers it.

use std::collections::HashSet;

use super::demand::Demand;
use super::scopes::{self, Scope};
use crate::Options;
use crate::configuration::{self, Section};
use crate::prelude::*;

const TYPES: [(&str, &str); 3] = [
    ("apiserver.config.k8s.io/v1", "ResourceQuotaConfiguration"),
    ("resourcequota.admission.k8s.io/v1beta1", "Configuration"),
    ("resourcequota.admission.k8s.io/v1alpha1", "Configuration"),
];
const SCOPES: [&str; 7] = [
    "Terminating",
    "NotTerminating",
    "BestEffort",
    "NotBestEffort",
    "PriorityClass",
    "CrossNamespacePodAffinity",
    "VolumeAttributesClass",
];

struct Rule {
    group: Text,
    resource: Text,
    /// Parts of the names of what is limited.
    fragments: Vec<Text>,
    scopes: Vec<Value>,
}

pub(super) struct Limited(Vec<Rule>);

fn read_scope(section: &Section) -> Result<Value, Status> {
    section.only(&["scopeName", "operator", "values"])?;
    section.at("values").names()?;
    for (field, known) in [("scopeName", &SCOPES[..]), ("operator", &["In", "NotIn", "Exists", "DoesNotExist"])] {
        if !known.contains(&section.at(field).text()?) {
            return Err(section.at(field).fault(format_args!("must be one of {}", known.join(", "))));
        }
    }
    Ok(section.value.clone())
}

fn read_rule(section: &Section) -> Result<Rule, Status> {
    section.only(&["apiGroup", "resource", "matchContains", "matchScopes"])?;
    let resource = Text::from(section.at("resource").text()?);
    if resource.is_empty() {
        return Err(section.at("resource").fault("must not be empty"));
    }
    let scopes = section.at("matchScopes").items()?.iter().map(read_scope).collect::<Result<_, _>>()?;
    Ok(Rule {
        group: section.at("apiGroup").text()?.into(),
        resource,
        fragments: section.at("matchContains").names()?,
        scopes,
    })
}

impl Limited {
    pub fn read(options: &Options) -> Result<Self, Status> {
        let root = configuration::of("ResourceQuota", options)?;
        root.document(&TYPES, &["limitedResources"])?;
        root.at("limitedResources").items()?.iter().map(read_rule).collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn check(&self, review: &Review<'_>, demand: &Demand, quotas: &[Object]) -> Result<(), Status> {
        let resource = review.collection.resource();
        let rules: Vec<_> =
            self.0.iter().filter(|rule| rule.group == resource.group && rule.resource == resource.plural).collect();
        if rules.is_empty() || demand.growth(None).is_empty() {
            return Ok(());
        }
        let covered: HashSet<_> = quotas.iter().flat_map(|quota| demand.limited_by(quota.view())).collect();
        let is_limited =
            |name: &str| rules.iter().flat_map(|rule| &rule.fragments).any(|fragment| name.contains(fragment.as_str()));
        let used = demand.usage.iter().filter(|(_, amount)| amount.sign() > 0).map(|(name, _)| name.as_str());
        let uncovered: Vec<_> = used.filter(|name| is_limited(name) && !covered.contains(name)).collect();
        if !uncovered.is_empty() {
            return Err(Status::unclassified(format_args!("insufficient quota to consume: {}", uncovered.join(","))));
        }
        let holds = |scope: &Scope<'_>| scope.holds_for(demand.meter, &demand.object);
        let covered: HashSet<_> =
            quotas.iter().flat_map(|quota| scopes::of(quota.view())).filter(holds).map(|scope| scope.name).collect();
        let limited = rules.iter().flat_map(|rule| &rule.scopes).map(|scope| Scope::of(View::of(scope))).filter(holds);
        let uncovered = limited.filter(|scope| !covered.contains(scope.name));
        let uncovered: Vec<_> = uncovered
            .map(|Scope { name, operator, values }| format!("{{{name} {operator} [{}]}}", values.join(" ")))
            .collect();
        if uncovered.is_empty() {
            return Ok(());
        }
        Err(Status::unclassified(format_args!("insufficient quota to match these scopes: [{}]", uncovered.join(" "))))
    }
}
