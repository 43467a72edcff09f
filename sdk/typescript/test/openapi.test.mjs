/** The client has every operation and field of docs/openapi.json, in its types and on the wire. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { Client, FencepostError } from "fencepost";
import ts from "typescript";

const LEFT_OUT = [
  // Probes are for load balancers, and the metrics are text for Prometheus.
  "health",
  "readiness",
  "metrics",
  // The DELETE form. Some gateways drop its body, so the SDK uses release_by_post.
  "release",
  // A renewal that has a reason is thrown as a LeaseLostError.
  "Renewal.reason",
  // Only a wait has it, and that returns a WaitResult.
  "ResourceStatus.timed_out",
  // The same for every sign-up, so signUp returns nothing.
  "void.status",
  "void.message",
  // Only a replayed acquire of an ended lease has these, and an error never carries a lease.
  "errors.lease_id",
  "errors.replayed",
];

/** These are built on the plain calls. */
const NOT_CALLS = ["constructor", "hold", "holdAny", "holdAll", "campaign", "observe"];

/** Any other argument is given "-", which is also how a path spells a resource in the query. */
const ARGUMENTS = { resource: "a b", resources: ["a"], leaseIds: ["a"] };

const fileAt = (path) => fileURLToPath(new URL(path, import.meta.url));
const document = JSON.parse(readFileSync(fileAt("../../../docs/openapi.json"), "utf8"));
const jsonSchema = (message) => message?.content?.["application/json"]?.schema ?? {};

// Types are gone at run time, so the compiler reads them from the built declarations.
const entry = fileAt("../dist/index.d.ts");
const program = ts.createProgram([entry], { strict: true, module: ts.ModuleKind.NodeNext });
const checker = program.getTypeChecker();
const exported = new Map(
  checker
    .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)))
    .map((symbol) => [symbol.name, checker.getDeclaredTypeOfSymbol(symbol)]),
);
const errorTypes = [...exported].filter(([name]) => name.endsWith("Error")).map(([, type]) => type);

/** Of an object, or of the objects in a list or a union. */
function schemaFields(schema) {
  if (schema.$ref) return schemaFields(document.components.schemas[schema.$ref.split("/").pop()]);
  const parts = [schema.items, schema.allOf, schema.anyOf, schema.oneOf].flat().filter(Boolean);
  return Object.assign({}, schema.properties, ...parts.map(schemaFields));
}

/** The same for a type. */
function typeFields(type) {
  if (type.isUnion()) return type.types.flatMap(typeFields);
  if (checker.isArrayType(type)) return typeFields(checker.getTypeArguments(type)[0]);
  return type.getProperties();
}

function* missingFromReply(schema, fields, owner) {
  for (const [name, inner] of Object.entries(schemaFields(schema))) {
    const found = fields.filter((field) => field.name === name);
    if (found.length === 0) yield `${owner}.${name}`;
    for (const field of found) yield* missingFromType(inner, checker.getTypeOfSymbol(field));
  }
}

function missingFromType(schema, type) {
  const name = checker.typeToString(type).replace(/ & Timed| \| (null|undefined)|[()[\]]/g, "");
  return missingFromReply(schema, typeFields(type), name);
}

function argumentFor(parameter) {
  if (parameter.name in ARGUMENTS) return ARGUMENTS[parameter.name];
  const names = typeFields(checker.getTypeOfSymbol(parameter)).map((field) => field.name);
  if (!names.includes("signal")) return "-";
  return Object.fromEntries(names.map((name) => [name, name === "signal" ? undefined : 1]));
}

/** A client whose every request is noted in `sent` and refused with `refusal`. */
function refusedClient(t, refusal, sent = []) {
  t.mock.method(globalThis, "fetch", async (request) => {
    const url = new URL(request.url);
    const body = JSON.parse((await request.text()) || "{}");
    const route = `${request.method.toLowerCase()} ${url.pathname}`;
    sent.push({ route, fields: [...url.searchParams.keys(), ...Object.keys(body)] });
    return Response.json(refusal, { status: 400 });
  });
  return new Client({ url: "http://127.0.0.1", api_key: "key" });
}

/** Calls each method with every option that its type has, to see what it sends. */
async function callsByRoute(t) {
  const [calls, sent] = [new Map(), []];
  const client = refusedClient(t, { status: "INVALID_REQUEST", message: "noted" }, sent);
  for (const name of Object.getOwnPropertyNames(Client.prototype)) {
    if (NOT_CALLS.includes(name)) continue;
    const method = checker.getTypeOfSymbol(exported.get("Client").getProperty(name));
    const [signature] = method.getCallSignatures();
    await assert.rejects(client[name](...signature.parameters.map(argumentFor)), /noted/);
    const { route, fields } = sent.pop();
    calls.set(route, { fields, reply: checker.getAwaitedType(signature.getReturnType()) });
  }
  return calls;
}

function* missingFromCall(operation, sharedParameters, { fields, reply }) {
  const parameters = [...sharedParameters, ...(operation.parameters ?? [])];
  const wanted = [
    ...parameters.filter((each) => each.in !== "path").map((each) => each.name),
    ...Object.keys(schemaFields(jsonSchema(operation.requestBody))),
  ];
  for (const name of wanted) {
    if (!fields.includes(name)) yield `${operation.operationId}(${name})`;
  }
  for (const [code, response] of Object.entries(operation.responses)) {
    yield* code < "300"
      ? missingFromType(jsonSchema(response), reply)
      : missingFromReply(jsonSchema(response), errorTypes.flatMap(typeFields), "errors");
  }
}

test("the client has every operation and field", async (t) => {
  const calls = await callsByRoute(t);
  const missing = [];
  for (const [path, { parameters = [], ...operations }] of Object.entries(document.paths)) {
    for (const [verb, operation] of Object.entries(operations)) {
      const route = `${verb} ${path.replace(/{\w+}/g, "-")}`;
      if (calls.has(route))
        missing.push(...missingFromCall(operation, parameters, calls.get(route)));
      else missing.push(operation.operationId);
      calls.delete(route);
    }
  }
  assert.deepEqual([...new Set(missing)].sort(), LEFT_OUT.toSorted());
  assert.deepEqual([...calls.keys()], [], "the document lacks these calls");
});

test("every field of a refusal is copied to its error", async (t) => {
  const names = Object.keys(document.components.schemas.Refusal.properties).filter(
    (name) => !LEFT_OUT.includes(`errors.${name}`),
  );
  const refusal = {
    ...Object.fromEntries(names.map((name) => [name, name])),
    status: "REFUSED",
    retry_after_seconds: 1,
  };
  const error = await refusedClient(t, refusal)
    .usage()
    .catch((error) => error);
  assert(error instanceof FencepostError);
  assert.deepEqual(Object.fromEntries(names.map((name) => [name, error[name]])), refusal);
});
