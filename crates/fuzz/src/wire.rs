//! Binary formats: protobuf, SPDY and certificates.

use futures_util::FutureExt;
use keelson_api::apiextensions::v1::JSON_SCHEMA_PROPS;
use keelson_api::core::v1::POD;
use keelson_net::{CertificateDer, TrustStore, Usage};
use keelson_object::protobuf::{self, Origin, envelope, metadata};
use keelson_object::schema::{StructType, Type};
use keelson_object::{Value, base64, conform, json, value};

use crate::spdy::{self, Event};
use crate::{CHUNK_BYTES, Target, pod};

fn encode(ty: &'static StructType, object: &Value) -> Vec<u8> {
    let mut message = Vec::new();
    protobuf::encode(&mut message, ty, object);
    message
}

pub const PROTOBUF: Target = Target {
    name: "protobuf",
    seeds: || {
        let schema = value!({"default": {"a": [1]}, "maximum": 1.5, "items": [{"type": "string"}], "additionalProperties": false,
            "dependencies": {"a": ["b"]}, "properties": {"a": {"enum": [null], "not": {}}}});
        let seed = |(ty, document)| encode(ty, &conform(Type::Struct(ty), &document).unwrap().object);
        let [pod, schema] = [(&POD, pod()), (&JSON_SCHEMA_PROPS, schema)].map(seed);
        let mut head = Vec::new();
        envelope::put_head(&mut head, "v1", "Pod", pod.len());
        vec![[head, pod.clone()].concat(), pod, schema]
    },
    run: |input| {
        let _ = (envelope::open(input), metadata::with_resource_version(input, "1"));
        for ty in [&POD, &JSON_SCHEMA_PROPS] {
            let Ok(object) = protobuf::decode(ty, input, Origin::Foreign) else { continue };
            // What is accepted gets stored, and must then be readable for ever.
            let (stored, mut served) = (encode(ty, &object), Vec::new());
            protobuf::decode(ty, &stored, Origin::Foreign).unwrap();
            protobuf::transcode(&mut served, ty, &stored, b"").unwrap();
            json::parse(&served).unwrap();
        }
    },
};

pub const SPDY: Target = Target {
    name: "spdy",
    seeds: || vec![[spdy::open([(1, "error")]), spdy::ping(2), spdy::data(1, &[7; 100]), spdy::finish(1)].concat()],
    run: |input| {
        let (mut reader, mut delivered) = (spdy::Reader::new(input), 0);
        while let Ok(event) = reader.next().now_or_never().unwrap() {
            if let Event::Data(_, chunk) = event {
                delivered += chunk.len();
                assert!(chunk.len() <= CHUNK_BYTES && delivered < input.len());
            }
        }
    },
};

const ROOT: &str = include_str!("../../net/tests/data/v1-root.crt");
const LEAF: &str = include_str!("../../net/tests/data/v1-leaf.crt");
const CONSTRAINED: &str = include_str!("constrained.crt");

fn der(pem: &str) -> Vec<u8> {
    base64::decode(&pem.lines().filter(|line| !line.starts_with('-')).collect::<String>()).unwrap()
}

pub const CERTIFICATES: Target = Target {
    name: "certificates",
    seeds: || vec![der(LEAF), der(ROOT), der(CONSTRAINED), ROOT.into()],
    run: |input| {
        let as_root = format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", base64::encode(input));
        let [given, leaf, constrained] = [input.into(), der(LEAF), der(CONSTRAINED)].map(CertificateDer::from);
        let chains = [vec![given.clone()], vec![leaf, given.clone()], vec![constrained, given]];
        for trust in [input, as_root.as_bytes(), [ROOT, CONSTRAINED].concat().as_bytes()]
            .map(TrustStore::from_pem)
            .iter()
            .flatten()
        {
            std::hint::black_box(trust.subjects());
            for chain in &chains {
                let _ = trust.verify(chain, Usage::Client, 1_900_000_000);
            }
        }
    },
};
