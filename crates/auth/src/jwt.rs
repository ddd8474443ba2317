//! Signed JSON web tokens with RSA and ECDSA keys. The key decides which algorithms it verifies, never the token.

use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{self, EcdsaKeyPair, KeyPair, RsaKeyPair, RsaPublicKeyComponents, UnparsedPublicKey};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use keelson_net::pem;
use keelson_object::{Text, Value, json, value};
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo};

/// Each curve's algorithm, name, length of a point, and its ways to verify and sign.
const CURVES: [(&str, &str, usize, &signature::EcdsaVerificationAlgorithm, &signature::EcdsaSigningAlgorithm); 3] = [
    ("ES256", "P-256", 65, &signature::ECDSA_P256_SHA256_FIXED, &signature::ECDSA_P256_SHA256_FIXED_SIGNING),
    ("ES384", "P-384", 97, &signature::ECDSA_P384_SHA384_FIXED, &signature::ECDSA_P384_SHA384_FIXED_SIGNING),
    ("ES512", "P-521", 133, &signature::ECDSA_P521_SHA512_FIXED, &signature::ECDSA_P521_SHA512_FIXED_SIGNING),
];
const RSA: [(&str, &signature::RsaParameters); 6] = [
    ("RS256", &signature::RSA_PKCS1_2048_8192_SHA256),
    ("RS384", &signature::RSA_PKCS1_2048_8192_SHA384),
    ("RS512", &signature::RSA_PKCS1_2048_8192_SHA512),
    ("PS256", &signature::RSA_PSS_2048_8192_SHA256),
    ("PS384", &signature::RSA_PSS_2048_8192_SHA384),
    ("PS512", &signature::RSA_PSS_2048_8192_SHA512),
];

/// A token that has the shape of a JWT. Nothing in it is to be believed before [`PublicKey::signed`].
pub(crate) struct Jwt<'a> {
    pub header: Value,
    pub claims: Value,
    signed_part: &'a str,
    signature: Vec<u8>,
}

impl<'a> Jwt<'a> {
    pub fn parse(token: &'a str) -> Option<Self> {
        let (signed_part, signature) = token.rsplit_once('.')?;
        let (header, claims) = signed_part.split_once('.')?;
        let document =
            |part: &str| json::parse(&BASE64.decode(part).ok()?).ok().filter(|value| value.as_map().is_some());
        Some(Self {
            header: document(header)?,
            claims: document(claims)?,
            signed_part,
            signature: BASE64.decode(signature).ok()?,
        })
    }

    /// `aud`, which is a string or a list of them.
    pub fn audiences(&self) -> Vec<Text> {
        let stated = self.claims.at("aud");
        stated.items().iter().chain([stated]).filter_map(Value::as_str).map(Text::from).collect()
    }
}

/// A key that verifies tokens.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PublicKey {
    pub id: Text,
    material: Material,
}

#[derive(Clone, Debug, PartialEq)]
enum Material {
    Rsa {
        modulus: Vec<u8>,
        exponent: Vec<u8>,
    },
    /// A position in [`CURVES`], and an uncompressed point.
    Curve(usize, Vec<u8>),
}

impl PublicKey {
    /// Every RSA and ECDSA key in a PEM file of public keys, certificates and private keys.
    pub fn load_all(path: &Path) -> Result<Vec<Self>, String> {
        let key = |(label, der): (String, Vec<u8>)| match label.as_str() {
            "PUBLIC KEY" => Self::from_der(&der),
            "RSA PUBLIC KEY" => Self::from_der(aws_lc_rs::rsa::PublicKey::from_der(&der).ok()?.as_der().ok()?.as_ref()),
            "CERTIFICATE" => Self::from_der(x509_parser::parse_x509_certificate(&der).ok()?.1.public_key().raw),
            _ => SigningKey::from_der(&der).map(|key| key.public),
        };
        let keys: Vec<_> = pem::blocks(path).map_err(|error| error.to_string())?.into_iter().filter_map(key).collect();
        if keys.is_empty() {
            Err(format!("{path:?} holds no RSA or ECDSA key; give a PEM file with one"))
        } else {
            Ok(keys)
        }
    }

    /// From a SubjectPublicKeyInfo, whose digest is the key's id.
    fn from_der(der: &[u8]) -> Option<Self> {
        let unsigned = |number: &[u8]| number.iter().copied().skip_while(|byte| *byte == 0).collect();
        let material = match SubjectPublicKeyInfo::from_der(der).ok()?.1.parsed().ok()? {
            x509_parser::public_key::PublicKey::RSA(key) => {
                Material::Rsa { modulus: unsigned(key.modulus), exponent: unsigned(key.exponent) }
            }
            x509_parser::public_key::PublicKey::EC(point) => {
                Material::Curve(CURVES.iter().position(|curve| curve.2 == point.data().len())?, point.data().into())
            }
            _ => return None,
        };
        Some(Self { id: BASE64.encode(digest(&SHA256, der)).into(), material })
    }

    /// The algorithm that tokens are signed with under this key.
    pub fn algorithm(&self) -> &'static str {
        if let Material::Curve(curve, _) = self.material { CURVES[curve].0 } else { RSA[0].0 }
    }

    /// `None` for a key of another type, or one that is not for signatures.
    pub fn from_jwk(jwk: &Value) -> Option<Self> {
        let number = |name| BASE64.decode(jwk.at(name).as_str()?.trim_end_matches('=')).ok();
        let unsigned = |name| Some(number(name)?.into_iter().skip_while(|byte| *byte == 0).collect());
        let material = match (jwk.at("kty").as_str()?, jwk.at("use").as_str().unwrap_or("sig")) {
            ("RSA", "sig") => Material::Rsa { modulus: unsigned("n")?, exponent: unsigned("e")? },
            ("EC", "sig") => Material::Curve(
                CURVES.iter().position(|curve| Some(curve.1) == jwk.at("crv").as_str())?,
                [vec![4], number("x")?, number("y")?].concat(),
            ),
            _ => return None,
        };
        Some(Self { id: jwk.at("kid").as_str().unwrap_or_default().into(), material })
    }

    pub fn to_jwk(&self) -> Value {
        let (id, algorithm) = (&self.id, self.algorithm());
        match &self.material {
            Material::Rsa { modulus, exponent } => {
                value!({"use": "sig", "kty": "RSA", "kid": id, "alg": algorithm, "n": (BASE64.encode(modulus)), "e": (BASE64.encode(exponent))})
            }
            Material::Curve(curve, point) => {
                let (x, y) = point[1..].split_at(point.len() / 2);
                value!({"use": "sig", "kty": "EC", "kid": id, "alg": algorithm, "crv": (CURVES[*curve].1), "x": (BASE64.encode(x)), "y": (BASE64.encode(y))})
            }
        }
    }

    /// Whether this key made the token's signature.
    pub fn signed(&self, token: &Jwt<'_>) -> bool {
        let (algorithm, message) = (token.header.at("alg").as_str(), token.signed_part.as_bytes());
        let is_meant = token.header.at("kid").as_str().is_none_or(|id| id.is_empty() || id == self.id)
            && token.header.at("crit").is_null();
        is_meant
            && match &self.material {
                Material::Rsa { modulus, exponent } => {
                    RSA.iter().find(|row| Some(row.0) == algorithm).is_some_and(|row| {
                        RsaPublicKeyComponents { n: modulus, e: exponent }
                            .verify(row.1, message, &token.signature)
                            .is_ok()
                    })
                }
                Material::Curve(curve, point) => {
                    algorithm == Some(CURVES[*curve].0)
                        && UnparsedPublicKey::new(CURVES[*curve].3, point).verify(message, &token.signature).is_ok()
                }
            }
    }
}

/// A key that signs tokens.
pub(crate) struct SigningKey {
    pub public: PublicKey,
    private: Private,
}

enum Private {
    Rsa(RsaKeyPair),
    Curve(EcdsaKeyPair),
}

impl SigningKey {
    pub fn load(path: &Path) -> Result<Self, String> {
        let key = Self::from_der(pem::private_key(path).map_err(|error| error.to_string())?.secret_der());
        key.ok_or_else(|| format!("{path:?} cannot sign tokens; give an ECDSA key, or an RSA key of 2048 bits or more"))
    }

    fn from_der(der: &[u8]) -> Option<Self> {
        if let Some(pair) = CURVES.iter().find_map(|curve| EcdsaKeyPair::from_private_key_der(curve.4, der).ok()) {
            return Some(Self {
                public: PublicKey::from_der(pair.public_key().as_der().ok()?.as_ref())?,
                private: Private::Curve(pair),
            });
        }
        let pair = RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der)).ok()?;
        Some(Self {
            public: PublicKey::from_der(pair.public_key().as_der().ok()?.as_ref())?,
            private: Private::Rsa(pair),
        })
    }

    pub fn sign(&self, claims: &Value) -> Option<String> {
        let header = value!({"alg": (self.public.algorithm()), "kid": (&self.public.id)});
        let signed_part = [&header, claims].map(|part| BASE64.encode(json::to_vec(part))).join(".");
        let signature = match &self.private {
            Private::Curve(pair) => pair.sign(&SystemRandom::new(), signed_part.as_bytes()).ok()?.as_ref().to_vec(),
            Private::Rsa(pair) => {
                let mut signature = vec![0; pair.public_modulus_len()];
                pair.sign(&signature::RSA_PKCS1_SHA256, &SystemRandom::new(), signed_part.as_bytes(), &mut signature)
                    .ok()?;
                signature
            }
        };
        Some(format!("{signed_part}.{}", BASE64.encode(signature)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(curve: usize) -> SigningKey {
        SigningKey::from_der(EcdsaKeyPair::generate(CURVES[curve].4).unwrap().to_pkcs8v1().unwrap().as_ref()).unwrap()
    }

    #[test]
    fn only_the_signing_key_verifies_and_only_what_it_signed() {
        for curve in 0..CURVES.len() {
            let (signer, other) = (key(curve), key(curve));
            assert_eq!(PublicKey::from_jwk(&signer.public.to_jwk()).as_ref(), Some(&signer.public));
            let token = signer.sign(&value!({"sub": "a"})).unwrap();
            let [header, _, signature] = token.split('.').collect::<Vec<_>>()[..] else { panic!("{token}") };
            let altered = format!("{header}.{}.{signature}", BASE64.encode(r#"{"sub":"b"}"#));
            let unsigned = format!("{}.{}.", BASE64.encode(r#"{"alg":"none"}"#), BASE64.encode("{}"));
            let verifies = |key: &SigningKey, token: &str| key.public.signed(&Jwt::parse(token).unwrap());
            assert_eq!(
                [
                    verifies(&signer, &token),
                    verifies(&other, &token),
                    verifies(&signer, &altered),
                    verifies(&signer, &unsigned)
                ],
                [true, false, false, false]
            );
        }
    }
}
