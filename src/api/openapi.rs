//! Writes the OpenAPI document from the operations' definitions and the replies' types.

use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::domain::fields::{
    Field, Kind, MAX_REQUEST_ID_CHARS, MAX_RESOURCE_CHARS, Presence, Request,
};
use crate::domain::paths::{MAX_PATHS, MAX_PATHS_BYTES};
use crate::domain::wire::Refusal;
use crate::ops::Route;

const REFUSALS: [(&str, &str); 8] = [
    ("400", "INVALID_REQUEST: `field` names the cause"),
    ("401", "UNAUTHORIZED: a bad, expired or revoked key"),
    (
        "403",
        "FORBIDDEN: outside the key's role or prefix, or the project is suspended",
    ),
    ("404", "NOT_FOUND"),
    ("408", "REQUEST_TIMEOUT: the body did not arrive in time"),
    ("413", "TOO_LARGE: the body is over 64 KiB"),
    ("429", "RATE_LIMITED or QUOTA_EXCEEDED, with Retry-After"),
    (
        "503",
        "UNAVAILABLE: the outcome is unknown, so retry with the same request_id",
    ),
];

pub struct Document(Value);

impl Document {
    pub fn new() -> Self {
        let mut document = Self(json!({
            "openapi": "3.1.0",
            "info": {
                "title": "Fencepost",
                "version": env!("CARGO_PKG_VERSION"),
                "description": "Exclusive leases and semaphores with fencing tokens. An expired lease cannot stop \
                    a paused worker: have the protected store refuse tokens below the highest it has seen.\n\n\
                    [Front page](/) · [Manual](/manual) · [Console](/console)",
                "license": {"name": "MIT OR Apache-2.0", "identifier": "MIT OR Apache-2.0"},
            },
            "components": {"securitySchemes": {"api_key": {"type": "http", "scheme": "bearer"}}},
        }));
        document.schema::<Refusal>();
        document
    }

    /// Adds a type's schema, and those that it refers to. Returns a reference to it.
    pub fn schema<T: ToSchema>(&mut self) -> Value {
        let mut schemas = vec![(T::name().into_owned(), T::schema())];
        T::schemas(&mut schemas);
        for (name, schema) in schemas {
            self.0["components"]["schemas"][name] = json!(schema);
        }
        reference(&T::name())
    }

    /// Adds a route, and returns its entry for the caller to extend.
    pub fn add_route(&mut self, route: &Route, code: &str, reply: &Value) -> &mut Value {
        let (method, path) = route.method_and_path();
        let tag = match path.split('/').nth(2) {
            Some("leases" | "incidents") => "Leases",
            Some("resources") => "Resources",
            Some("signups") => "Sign-up",
            Some(_) => "Project",
            None => "Node",
        };
        let mut entry = json!({"operationId": route.id, "summary": route.summary, "tags": [tag]});
        describe(&mut entry, route.description);
        entry["responses"][code] = response(route.success, reply);
        let refusals = REFUSALS.into_iter().filter(|_| path.starts_with("/v1/"));
        for (code, description) in refusals.chain([("409", route.conflict)]) {
            if !description.is_empty() {
                entry["responses"][code] = refusal(description);
            }
        }
        let slot = &mut self.0["paths"][path][method.to_lowercase()];
        *slot = entry;
        slot
    }

    pub fn add_operation<R: Request>(&mut self, route: &Route, reply: &Value) -> &mut Value {
        let (_, path) = route.method_and_path();
        let is_in_path = |field: &Field| path.contains(&format!("{{{}}}", field.name));
        let (in_path, others): (Vec<Field>, Vec<Field>) =
            R::FIELDS.iter().partition(|field| is_in_path(field));
        if let Some(field) = in_path.first() {
            self.0["paths"][path]["parameters"] = path_parameters(field);
        }
        let body = (route.has_body).then(|| self.add_body(R::NAME, R::DESCRIPTION, &others));
        let entry = self.add_route(route, "200", reply);
        entry["security"] = json!([{"api_key": []}]);
        if let Some(body) = body {
            entry["requestBody"] = body;
        } else if !others.is_empty() {
            entry["parameters"] = others.iter().map(query_parameter).collect();
        }
        entry
    }

    fn add_body(&mut self, name: &str, description: &str, fields: &[Field]) -> Value {
        let properties: Value = fields
            .iter()
            .map(|field| (field.name, property(field)))
            .collect();
        let mut schema = json!({
            "type": "object", "description": description, "properties": properties, "additionalProperties": false,
        });
        let required = fields
            .iter()
            .filter(|field| field.presence == Presence::Required);
        let required: Vec<_> = required.map(|field| field.name).collect();
        let body = if required.is_empty() {
            json!({"content": content(&or_null(reference(name)))})
        } else {
            schema["required"] = json!(required);
            required_body(&reference(name))
        };
        self.0["components"]["schemas"][name] = schema;
        body
    }

    pub fn finish(mut self) -> Value {
        unwrap_optional_json(&mut self.0["components"]["schemas"]);
        self.0
    }
}

pub fn required_body(schema: &Value) -> Value {
    json!({"required": true, "content": content(schema)})
}

pub fn refusal(description: &str) -> Value {
    response(description, &reference("Refusal"))
}

fn response(description: &str, schema: &Value) -> Value {
    json!({"description": description, "content": content(schema)})
}

fn content(schema: &Value) -> Value {
    json!({"application/json": {"schema": schema}})
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn describe(entry: &mut Value, description: &str) {
    if !description.is_empty() {
        entry["description"] = description.into();
    }
}

fn or_null(mut schema: Value) -> Value {
    if let Some(name) = schema.get_mut("type") {
        *name = json!([name, "null"]);
        return schema;
    }
    json!({"oneOf": [schema, {"type": "null"}]})
}

fn property(field: &Field) -> Value {
    let mut schema = field_schema(field);
    describe(&mut schema, field.description);
    if !field.example.is_empty() {
        schema["example"] = field.example.into();
    }
    if field.presence == Presence::Required {
        schema
    } else {
        or_null(schema)
    }
}

/// An empty value in a query counts as absent, so the schema has no `minLength`.
fn query_parameter(field: &Field) -> Value {
    let mut schema = field_schema(field);
    schema
        .as_object_mut()
        .map(|rules| rules.remove("minLength"));
    let mut parameter =
        json!({"name": field.name, "in": "query", "required": false, "schema": schema});
    describe(&mut parameter, field.description);
    parameter
}

fn path_parameters(field: &Field) -> Value {
    let mut in_path =
        json!({"name": field.name, "in": "path", "required": true, "schema": field_schema(field)});
    if !matches!(field.kind, Kind::Resource) {
        return json!([in_path]);
    }
    describe(
        &mut in_path,
        "The resource's name, or `-` with the name in the query",
    );
    json!([in_path, {
        "name": field.name, "in": "query", "required": false, "schema": field_schema(field),
        "description": "The name, if the path has `-`. Use it where a gateway may rewrite paths",
    }])
}

fn field_schema(field: &Field) -> Value {
    let text = |min: usize, max: usize| match min {
        0 => json!({"type": "string", "maxLength": max}),
        _ => json!({"type": "string", "minLength": min, "maxLength": max}),
    };
    let mut schema = match field.kind {
        Kind::Text { min, max } => text(min, max),
        Kind::Resource => text(1, MAX_RESOURCE_CHARS),
        Kind::RequestId => text(1, MAX_REQUEST_ID_CHARS),
        Kind::Integer { min, max } => {
            let format = if max > i32::MAX.into() {
                "int64"
            } else {
                "int32"
            };
            json!({"type": "integer", "format": format, "minimum": min, "maximum": max})
        }
        Kind::Flag => json!({"type": "boolean"}),
        Kind::Uuid => json!({"type": "string", "format": "uuid"}),
        Kind::Month => json!({"type": "string", "pattern": "^[0-9]{4}-(0[1-9]|1[0-2])$"}),
        Kind::Cursor(_) => json!({"type": "string"}),
        Kind::JsonObject { .. } => json!({"type": "object"}),
        Kind::Resources { max } => {
            json!({"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": max})
        }
        Kind::LeaseIds { max } => json!({
            "type": "array", "items": {"type": "string", "format": "uuid"},
            "minItems": 1, "maxItems": max, "uniqueItems": true,
        }),
        Kind::Paths => {
            json!({"type": "array", "items": text(1, MAX_PATHS_BYTES), "minItems": 1, "maxItems": MAX_PATHS})
        }
        Kind::Word { schema, .. } => reference(schema),
        Kind::Time => reference("Timestamp"),
        Kind::Json { .. } => reference("JsonText"),
        Kind::Token => reference("FencingToken"),
    };
    if let Presence::Default(value) = field.presence {
        schema["default"] = value.into();
    }
    schema
}

/// Replaces "any JSON or null" with "any JSON". As a `oneOf` it would refuse null, which matches both choices.
fn unwrap_optional_json(schema: &mut Value) {
    let Some(parts) = schema.as_object_mut() else {
        return;
    };
    let any_json = json!("#/components/schemas/JsonText");
    let choices = parts.get("oneOf").and_then(Value::as_array);
    let found = choices.and_then(|all| all.iter().find(|choice| choice["$ref"] == any_json));
    if let Some(Value::Object(choice)) = found.cloned() {
        parts.remove("oneOf");
        parts.extend(choice);
    }
    parts.values_mut().for_each(unwrap_optional_json);
}
