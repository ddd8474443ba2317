//! The three ciphers. Each writes a random nonce, and then what it makes of the value.

use aws_lc_rs::cipher::{
    self, DecryptionContext, PaddedBlockDecryptingKey, PaddedBlockEncryptingKey, UnboundCipherKey,
};
use aws_lc_rs::{aead, rand};
use crypto_secretbox::aead::Aead;
use crypto_secretbox::{KeyInit, XSalsa20Poly1305};

/// A cipher whose key is in the configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// AES-CBC with PKCS #7 padding. It does not detect tampering.
    AesCbc,
    /// AES-GCM, which also binds a value to its storage key.
    AesGcm,
    /// XSalsa20 and Poly1305.
    Secretbox,
}

impl Algorithm {
    /// The name in the configuration and in stored values.
    pub fn name(self) -> &'static str {
        ["aescbc", "aesgcm", "secretbox"][self as usize]
    }
}

pub(super) enum Key {
    Cbc(PaddedBlockEncryptingKey, PaddedBlockDecryptingKey),
    Gcm(aead::LessSafeKey),
    Secretbox(XSalsa20Poly1305),
}

pub(super) fn random<const N: usize>() -> Result<[u8; N], String> {
    let mut bytes = [0; N];
    rand::fill(&mut bytes).map(|()| bytes).map_err(|_| "the system gives no random numbers".into())
}

impl Key {
    pub fn new(algorithm: Algorithm, secret: &[u8]) -> Result<Self, &'static str> {
        const AES_LENGTHS: &str = "must be 16, 24 or 32 bytes";
        let (cbc, gcm) = match secret.len() {
            16 => (&cipher::AES_128, &aead::AES_128_GCM),
            24 => (&cipher::AES_192, &aead::AES_192_GCM),
            _ => (&cipher::AES_256, &aead::AES_256_GCM),
        };
        match algorithm {
            Algorithm::AesCbc => {
                let key = || UnboundCipherKey::new(cbc, secret);
                let sealing = key().and_then(PaddedBlockEncryptingKey::cbc_pkcs7).ok();
                let both = sealing.zip(key().and_then(PaddedBlockDecryptingKey::cbc_pkcs7).ok());
                both.filter(|_| [16, 24, 32].contains(&secret.len()))
                    .map(|both| Self::Cbc(both.0, both.1))
                    .ok_or(AES_LENGTHS)
            }
            Algorithm::AesGcm => aead::UnboundKey::new(gcm, secret)
                .map(|key| Self::Gcm(aead::LessSafeKey::new(key)))
                .map_err(|_| AES_LENGTHS),
            Algorithm::Secretbox => {
                XSalsa20Poly1305::new_from_slice(secret).map(Self::Secretbox).map_err(|_| "must be 32 bytes")
            }
        }
    }

    pub fn seal(&self, key: &str, plain: &[u8]) -> Result<Vec<u8>, String> {
        let mut body = plain.to_vec();
        let sealed = match self {
            Self::Cbc(cipher, _) => {
                let context = cipher.encrypt(&mut body).ok();
                context.as_ref().and_then(|context| context.try_into().ok()).map(|nonce: &[u8]| [nonce, &body].concat())
            }
            Self::Gcm(cipher) => {
                let nonce = random()?;
                let done = cipher.seal_in_place_append_tag(
                    aead::Nonce::assume_unique_for_key(nonce),
                    aead::Aad::from(key),
                    &mut body,
                );
                done.ok().map(|()| [&nonce[..], &body].concat())
            }
            Self::Secretbox(cipher) => {
                let nonce = random::<24>()?;
                cipher.encrypt(&nonce.into(), plain).ok().map(|body| [&nonce[..], &body].concat())
            }
        };
        sealed.ok_or_else(|| "the cipher failed".into())
    }

    pub fn open(&self, key: &str, sealed: &[u8]) -> Result<Vec<u8>, String> {
        let open = || match self {
            Self::Cbc(_, cipher) => {
                let (nonce, body) = sealed.split_first_chunk::<16>().filter(|(_, body)| !body.is_empty())?;
                Some(cipher.decrypt(&mut body.to_vec(), DecryptionContext::Iv128(nonce.into())).ok()?.to_vec())
            }
            Self::Gcm(cipher) => {
                let (nonce, body) = sealed.split_first_chunk()?;
                let nonce = aead::Nonce::assume_unique_for_key(*nonce);
                Some(cipher.open_in_place(nonce, aead::Aad::from(key), &mut body.to_vec()).ok()?.to_vec())
            }
            Self::Secretbox(cipher) => {
                let (nonce, body) = sealed.split_first_chunk::<24>()?;
                cipher.decrypt(nonce.into(), body).ok()
            }
        };
        open().ok_or_else(|| "it does not decrypt: the key of that name has changed, or the value is damaged".into())
    }
}
