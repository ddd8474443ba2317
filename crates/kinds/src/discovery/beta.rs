//! EndpointSlice v1beta1, which is not served but is how servers before 1.31 store slices.
//!
//! It has an endpoint's zone, and again its node, among the labels of `topology`.

use keelson_api::Object;
use keelson_api::discovery::{v1, v1beta1};
use keelson_object::Map;
use keelson_object::schema::StructType;

use crate::Conversion;
use crate::prelude::*;

const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";

pub(super) fn version_of(stored: &Resource) -> Resource {
    stored.in_version("v1beta1", &v1beta1::ENDPOINT_SLICE, Conversion { to_stored, from_stored })
}

fn to_stored(slice: &Object) -> Object {
    convert(slice, &v1::ENDPOINT_SLICE, ["topology", "deprecatedTopology"], |endpoint, topology| {
        endpoint.insert("zone", topology.remove(ZONE));
        if topology.get(HOST) == endpoint.get("nodeName") {
            topology.remove(HOST);
        }
    })
}

fn from_stored(slice: &Object) -> Object {
    convert(slice, &v1beta1::ENDPOINT_SLICE, ["deprecatedTopology", "topology"], |endpoint, topology| {
        if let Some(zone) = endpoint.remove("zone") {
            topology.insert(ZONE, zone);
        }
        if let Some(node) = endpoint.get("nodeName").filter(|_| !topology.contains_key(HOST)) {
            topology.insert(HOST, node.clone());
        }
    })
}

/// Edits each endpoint and its topology, and renames that.
fn convert(slice: &Object, ty: &'static StructType, [from, to]: [&str; 2], edit: fn(&mut Map, &mut Map)) -> Object {
    let mut document = slice.clone().into_value();
    let endpoints = document.as_map_mut().and_then(|slice| slice.get_mut("endpoints")?.as_list_mut());
    for endpoint in endpoints.into_iter().flatten().filter_map(Value::as_map_mut) {
        let mut topology = endpoint.remove(from).and_then(|labels| labels.as_map().cloned()).unwrap_or_default();
        edit(endpoint, &mut topology);
        endpoint.insert(to, topology);
    }
    // All the other fields have the same names and types, so this cannot fail.
    Object::conform(ty, &document).map_or_else(|_| Object::empty(ty), |conformed| conformed.0)
}

#[cfg(test)]
mod tests {
    use keelson_object::value;

    use super::*;

    #[test]
    fn the_zone_and_the_node_survive_in_the_topology() {
        let endpoints = value!([
            {"addresses": ["10.0.0.1"], "zone": "z", "nodeName": "n", "hints": {"forZones": [{"name": "z"}]}},
            {"addresses": ["10.0.0.2"], "nodeName": "n", "deprecatedTopology": {HOST: "other"}},
            {"addresses": ["10.0.0.3"]},
        ]);
        let slice = Object::conform(&v1::ENDPOINT_SLICE, &value!({"endpoints": endpoints})).unwrap().0;
        let beta = from_stored(&slice);
        assert_eq!(*beta.at("endpoints").items()[0].at("topology"), value!({HOST: "n", ZONE: "z"}));
        assert_eq!(to_stored(&beta), slice);
    }
}
