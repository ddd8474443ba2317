//! From a verified token's claims to a user: the mappings, and the rules that must hold before and after.

use keelson_cel::{Shape, Type};
use keelson_object::{Text, Value, names};
use smol_str::format_smolstr;

use crate::User;
use crate::config_file::Field;
use crate::expression::{Expression, Scope, extra_shape};

const CREDENTIAL_ID: &str = "authentication.kubernetes.io/credential-id";

pub(super) struct Rules {
    on_claims: Vec<Rule>,
    username: Mapping,
    groups: Option<Mapping>,
    uid: Option<Mapping>,
    extra: Vec<(Text, Mapping)>,
    on_user: Vec<Rule>,
}

enum Rule {
    Claim { name: Text, value: Text },
    Expression { condition: Expression, message: String },
}

enum Mapping {
    Claim { name: Text, prefix: Text },
    Expression(Expression),
}

impl Rules {
    /// Reads one item of `jwt`.
    pub fn read(authenticator: &Field<'_>) -> Result<Self, String> {
        let claims = Scope::new("claims", Shape::map(Type::String, Type::Dyn));
        let user = [
            ("username", Type::String.into()),
            ("uid", Type::String.into()),
            ("groups", Shape::list(Type::String)),
            ("extra", extra_shape()),
        ];
        let user = Scope::new("user", Shape::object("kubernetes.UserInfo", user));
        let [username, groups, uid, extra] =
            authenticator.at("claimMappings").fields(["username", "groups", "uid", "extra"])?;
        uid.fields(["claim", "expression"])?;
        let claim_rules = authenticator.at("claimValidationRules");

        let mentions = |field: &Field<'_>, claim: &str| {
            let text = field.value.to_string();
            let mut selected = text.split("claims.").skip(1).map(|rest| rest.trim_start_matches('?'));
            selected.any(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next() == Some(claim))
        };
        username.require(
            !mentions(&username.at("expression"), "email")
                || [&username, &extra, &claim_rules].iter().any(|field| mentions(field, "email_verified")),
            "uses claims.email, so it, an extra mapping or a claim rule must use claims.email_verified",
        )?;

        let mut keys = Vec::new();
        let extra = extra.each(|mapping| {
            let [key, expression] = mapping.fields(["key", "valueExpression"])?;
            let name = extra_key(&key)?;
            key.require(!keys.contains(&name), "is given twice")?;
            keys.push(name.clone());
            Ok((name, Mapping::Expression(claims.expression(&expression)?)))
        })?;
        Ok(Self {
            on_claims: claim_rules.each(|rule| Rule::read(rule, &claims))?,
            username: Mapping::read(&username, &claims, true)?
                .ok_or_else(|| username.fault("needs a claim or an expression"))?,
            groups: Mapping::read(&groups, &claims, true)?,
            uid: Mapping::read(&uid, &claims, false)?,
            extra,
            on_user: authenticator.at("userValidationRules").each(|rule| {
                rule.fields(["expression", "message"])?;
                Rule::read(rule, &user)
            })?,
        })
    }

    pub fn user(&self, claims: &Value) -> Result<User, String> {
        self.on_claims.iter().try_for_each(|rule| rule.check(claims))?;
        let is_unverified = claims.as_map().and_then(|all| all.get("email_verified"));
        let is_unverified = is_unverified.is_some_and(|verified| verified.as_bool() != Some(true));
        if is_unverified && matches!(&self.username, Mapping::Claim { name, .. } if name == "email") {
            return Err("email not verified".into());
        }
        let name = self.username.text(claims).and_then(|name| match name.is_empty() {
            true => Err("it is empty".into()),
            false => Ok(name),
        });
        let mut user = User { name: name.map_err(|why| format!("cannot map the username: {why}"))?, ..User::default() };
        if let Some(groups) = &self.groups {
            user.groups = groups.texts(claims).map_err(|why| format!("cannot map the groups: {why}"))?;
        }
        if let Some(uid) = &self.uid {
            user.uid = uid.text(claims).map_err(|why| format!("cannot map the UID: {why}"))?;
        }
        if let Some(id) = claims.at("jti").as_str().filter(|id| !id.is_empty()) {
            user.extra.insert(CREDENTIAL_ID.into(), vec![format_smolstr!("JTI={id}")]);
        }
        for (key, mapping) in &self.extra {
            let values = mapping.texts(claims).map_err(|why| format!("cannot map {key}: {why}"))?;
            user.extra.extend((!values.is_empty()).then(|| (key.clone(), values)));
        }
        let info = user.to_user_info();
        self.on_user.iter().try_for_each(|rule| rule.check(&info)).map(|()| user)
    }
}

fn extra_key(key: &Field<'_>) -> Result<Text, String> {
    let text = key.required_text()?;
    let (domain, path) = text.split_once('/').unwrap_or_default();
    key.require(
        names::dns_subdomain(domain).is_empty() && !path.is_empty() && text == text.to_lowercase(),
        "must be a path with a domain, in lower case, such as example.com/team",
    )?;
    let is_reserved = [".k8s.io", ".kubernetes.io"].iter().any(|own| format!(".{domain}").ends_with(own));
    key.require(!is_reserved, "is in a domain that Kubernetes reserves").map(|()| text.into())
}

impl Rule {
    fn read(rule: &Field<'_>, scope: &Scope) -> Result<Self, String> {
        let [claim, value, expression, message] = rule.fields(["claim", "requiredValue", "expression", "message"])?;
        let conflict = "takes claim and requiredValue, or else expression and message";
        if claim.is_set() {
            rule.require(!expression.is_set() && !message.is_set(), conflict)?;
            return Ok(Self::Claim { name: claim.text()?.into(), value: value.text()?.into() });
        }
        rule.require(!value.is_set(), conflict)?;
        let message = format!("validation expression '{}' failed: {}", expression.text()?, message.text()?);
        Ok(Self::Expression { condition: scope.condition(&expression)?, message })
    }

    fn check(&self, input: &Value) -> Result<(), String> {
        match self {
            Self::Claim { name, value } if input.at(name).as_str() != Some(value) => {
                Err(format!("required claim {name} is missing or does not match"))
            }
            Self::Expression { condition, message } if !condition.holds(input)? => Err(message.clone()),
            _ => Ok(()),
        }
    }
}

impl Mapping {
    fn read(mapping: &Field<'_>, scope: &Scope, needs_prefix: bool) -> Result<Option<Self>, String> {
        let [claim, prefix, expression] = mapping.fields(["claim", "prefix", "expression"])?;
        if claim.is_set() {
            mapping.require(!expression.is_set(), "takes a claim or an expression, not both")?;
            prefix
                .require(!needs_prefix || !prefix.value.is_null(), "is required with a claim; write \"\" for none")?;
            return Ok(Some(Self::Claim { name: claim.text()?.into(), prefix: prefix.text()?.into() }));
        }
        prefix.require(!prefix.is_set(), "goes only with a claim")?;
        expression.is_set().then(|| scope.expression(&expression).map(Self::Expression)).transpose()
    }

    fn value(&self, claims: &Value) -> Result<Value, String> {
        match self {
            // Without some of their groups, a user could slip past a rule that bars those.
            Self::Claim { name, .. } if claims.at(name).is_null() && !claims.at("_claim_names").at(name).is_null() => {
                Err("distributed claims are not supported".into())
            }
            Self::Claim { name, .. } => Ok(claims.at(name).clone()),
            Self::Expression(expression) => expression.evaluate(claims),
        }
    }

    fn prefixed(&self, value: &Value) -> Result<Text, String> {
        let text = value.as_str().ok_or("a string is expected")?;
        Ok(if let Self::Claim { prefix, .. } = self { format_smolstr!("{prefix}{text}") } else { text.into() })
    }

    fn text(&self, claims: &Value) -> Result<Text, String> {
        self.prefixed(&self.value(claims)?)
    }

    /// From a string, a list of strings or null.
    fn texts(&self, claims: &Value) -> Result<Vec<Text>, String> {
        let value = self.value(claims)?;
        let items = if value.is_null() { &[] } else { value.as_list().unwrap_or(std::slice::from_ref(&value)) };
        items.iter().map(|item| self.prefixed(item)).filter(|text| text.as_deref() != Ok("")).collect()
    }
}
