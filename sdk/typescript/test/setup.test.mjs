// A client that is set up wrongly says what to do, in one line, and shows no secret.

import assert from "node:assert/strict";
import dns from "node:dns";
import { once } from "node:events";
import { createServer } from "node:http";
import process from "node:process";
import { test } from "node:test";
import { inspect } from "node:util";

import * as fencepost from "fencepost";

import { client, neverStarts, thrown } from "./support.mjs";

async function failure(kind, settings, wait_seconds = 3600) {
  const hold = async () =>
    new fencepost.Client(settings).hold("never", { wait_seconds }, neverStarts);
  const error = await thrown(kind, hold());
  assert.doesNotMatch(error.message, /\n/);
  assert.doesNotMatch(inspect(error), /fp_secret/);
  return error.message;
}

async function otherServer(t, handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  return `127.0.0.1:${server.address().port}`;
}

test("a malformed URL", async () => {
  for (const url of ["127.0.0.1:1", "fp_secret", "http://u:fp_secret@127.0.0.1:1", ""]) {
    assert.match(await failure(fencepost.ConfigurationError, { url }), /FENCEPOST_URL/);
  }
});

test("a missing, malformed, wrong or misnamed key", async () => {
  for (const api_key of ["", "fp_secret\nX-Other: 1", "“fp_secret”"]) {
    assert.match(await failure(fencepost.ConfigurationError, { api_key }), /FENCEPOST_API_KEY/);
  }
  const wrong = await failure(fencepost.UnauthorizedError, { api_key: "fp_secret" });
  assert.match(wrong, /FENCEPOST_API_KEY/);
  assert.match(await failure(fencepost.ConfigurationError, { apiKey: "fp_secret" }), /api_key/);
});

test("a failed handshake does not use up the wait", async (t) => {
  const url = `https://${await otherServer(t)}`;
  const message = await failure(fencepost.UnreachableError, { url, timeout_seconds: 0.3 });
  assert(message.includes(url));
});

function setVariables(t, variables) {
  Object.assign(process.env, variables);
  t.after(() => Object.keys(variables).forEach((name) => delete process.env[name]));
}

test("a wait for a server that is down says so once", async (t) => {
  const warn = t.mock.method(process, "emitWarning", () => undefined);
  const url = `http://${await otherServer(t, (_, reply) => reply.writeHead(502).end())}`;
  const down = new fencepost.Client({ url, timeout_seconds: 0.3 });
  await thrown(fencepost.OutcomeUnknownError, down.acquire("a", { wait_seconds: 1 }));
  assert.deepEqual(
    warn.mock.calls.map((call) => call.arguments[0].includes(url)),
    [true],
  );
});

// undici is given a malformed proxy, so a call shows whether the variables are read.
test("only loopback ignores the proxy variables", async (t) => {
  setVariables(t, { http_proxy: "not a proxy" });
  t.mock.method(globalThis, "fetch", () => Response.json({ units_used: 7 }));
  for (const host of ["LocalHost:1", "127.9.9.9", "[::1]:1", "[::ffff:127.0.0.1]"]) {
    assert.equal((await new fencepost.Client({ url: `http://${host}` }).usage()).units_used, 7);
  }
  for (const host of ["127.example.test", "localhost.example.test", "[2001:db8::1]"]) {
    await failure(fencepost.ConfigurationError, { url: `http://${host}` });
  }
});

test("with no proxy variable, one address is called through the global fetch", async (t) => {
  setVariables(t, { http_proxy: "", HTTP_PROXY: "", https_proxy: "", HTTPS_PROXY: "" });
  t.mock.method(globalThis, "fetch", () => Response.json({ units_used: 7 }));
  assert.equal((await new fencepost.Client({ url: "http://0.0.0.0:1" }).usage()).units_used, 7);
});

test("a proxy variable that undici rejects", async (t) => {
  const host = await otherServer(t);
  // Not loopback, so the variables apply. A direct call stays on this machine.
  const url = `http://${host.replace("127.0.0.1", "0.0.0.0")}`;
  for (const start of [
    "me:fp_secret",
    "ftp://me:fp_secret",
    "http://me:fp_secret/",
    "http://me:a@fp_secret/",
    "http://me:fp_secret%",
  ]) {
    setVariables(t, { http_proxy: `${start}@${host}` });
    assert.match(await failure(fencepost.ConfigurationError, { url }), /proxy variables/);
  }
});

test("a password that is taken for the proxy's host is not shown", async (t) => {
  const host = await otherServer(t);
  setVariables(t, { http_proxy: `socks5://me:a@fp_secret/b@${host}` });
  const lookup = t.mock.method(dns, "lookup", (hostname, _, done) => {
    const details = { code: "ENOTFOUND", syscall: "getaddrinfo", hostname };
    process.nextTick(done, Object.assign(new Error(`getaddrinfo ENOTFOUND ${hostname}`), details));
  });
  const url = `http://${host.replace("127.0.0.1", "0.0.0.0")}`;
  const call = new fencepost.Client({ url, timeout_seconds: 1 }).usage();
  assert.doesNotMatch(inspect(await thrown(fencepost.UnreachableError, call)), /fp_secret/);
  assert.equal(lookup.mock.calls[0].arguments[0], "fp_secret");
});

test("a proxy is given its password, and its refusal is reported", async (t) => {
  const passwords = [];
  const note = (request) => passwords.push(atob(request.headers["proxy-authorization"].slice(6)));
  const proxy = createServer((request, reply) => note(request) && reply.writeHead(407).end());
  proxy.on("connect", (request, socket) => note(request) && socket.end("HTTP/1.1 407 No\r\n\r\n"));
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close());
  const { port } = proxy.address();
  for (const scheme of ["http", "https"]) {
    setVariables(t, { [`${scheme}_proxy`]: `http://me:fp_secret%40@127.0.0.1:${port}` });
    const url = `${scheme}://0.0.0.0:${port}`;
    assert.match(
      await failure(fencepost.ConfigurationError, { url }),
      /password in the proxy variables/,
    );
  }
  assert.deepEqual(passwords, ["me:fp_secret@", "me:fp_secret@"]);
});

test("a redirect is not followed", async (t) => {
  const redirect = (_, reply) => reply.writeHead(307, { location: "/elsewhere" }).end();
  const url = `http://${await otherServer(t, redirect)}`;
  // Such a reply is retried for the whole of a wait.
  const message = await failure(fencepost.UnexpectedReplyError, { url, timeout_seconds: 0.5 }, 0);
  assert.match(message, /307.*FENCEPOST_URL/);
});

test("an unknown outcome carries its request_id, and a new key is asked for once", async (t) => {
  const paths = [];
  const host = await otherServer(t, (request, reply) => {
    paths.push(request.url);
    reply.writeHead(502).end();
  });
  const flaky = new fencepost.Client({ url: `http://${host}`, timeout_seconds: 1 });
  const acquiring = flaky.acquire("a", { request_id: "mine" });
  assert.equal((await thrown(fencepost.OutcomeUnknownError, acquiring)).request_id, "mine");
  await thrown(fencepost.OutcomeUnknownError, flaky.createKey());
  assert.equal(paths.filter((path) => path === "/v1/keys").length, 1);
});

test("printing a client does not show its key", () => {
  assert(!inspect(client, { showHidden: true, depth: 9 }).includes(process.env.FENCEPOST_API_KEY));
});
