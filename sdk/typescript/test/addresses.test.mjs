// A URL that lists several nodes. The shared scenarios cover holders, waiters and observers.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createTcpServer } from "node:net";
import process from "node:process";
import { test } from "node:test";

import { Client, ConfigurationError, OutcomeUnknownError } from "fencepost";

import { deployment, eventually, thrown } from "./support.mjs";

const live = deployment.url;
const hangUp = (reply) => reply.destroy();
const busy = (reply) => reply.writeHead(503).end('{"status":"UNAVAILABLE","message":"it is busy"}');

/** Gives its URL, and the paths that it is asked for. */
async function brokenNode(t, answer) {
  const paths = [];
  const node = createServer((request, reply) => paths.push(request.url) && answer(reply));
  t.after(() => node.close().closeAllConnections());
  await once(node.listen(0, "127.0.0.1"), "listening");
  return [`http://127.0.0.1:${node.address().port}`, paths];
}

/** Nothing can be sent to it, since it does not speak TLS. */
async function unreachable(t) {
  const [url] = await brokenNode(t, hangUp);
  return url.replace("http:", "https:");
}

test("lists as people type them", async (t) => {
  const [node, paths] = await brokenNode(t, hangUp);
  for (const [text, prefixes] of [
    [`${node}/a,${node}/b`, ["/a", "/b"]],
    [` ,${node}/ , ${node}/b/,\r\n`, ["", "/b"]],
    [`${node}/a\r\n${node.toUpperCase()}/b\t${node}/c`, ["/a", "/b", "/c"]],
    [`${node}/a,,${node}/b,${node}/a/`, ["/a", "/b"]],
    [`${node}/x,y,${node}/b`, ["/x,y", "/b"]],
    [`${node},`.repeat(17), [""]],
  ]) {
    await new Client({ url: `${text},${live}` }).usage();
    assert.deepEqual(
      paths.splice(0),
      prefixes.map((prefix) => `${prefix}/v1/usage`),
    );
  }
});

test("a malformed list", async () => {
  for (const url of [
    "http://a,fp_secret",
    "http://a:1, fp_secret:2",
    "fp_secret,http://b",
    "http://a fp_secret",
    "http://a\nfp_secret",
    "http://a,ftp://fp_secret",
    "http://a,http://u:fp_secret@b",
    ",",
  ]) {
    const { message } = await thrown(ConfigurationError, (async () => new Client({ url }))());
    assert.match(message, /FENCEPOST_URL/);
    assert.doesNotMatch(message, /fp_secret/);
    assert.equal(message.includes("its own http://"), url.includes(","));
  }
});

test("up to sixteen addresses are tried, with no pause", async (t) => {
  const closed = await unreachable(t);
  // With pauses between them, these would take longer than the timeout.
  const url = [...Array.from({ length: 15 }, (_, number) => `${closed}/${number}`), live].join();
  assert((await new Client({ url }).createKey()).api_key);
  assert.throws(() => new Client({ url: `${url},${closed}` }), /at most 16/);
});

test("a new key is not asked for twice", async (t) => {
  for (const answer of [hangUp, busy]) {
    const [node, paths] = await brokenNode(t, answer);
    const client = new Client({ url: `${node},${live}` });
    const error = await thrown(OutcomeUnknownError, client.createKey({ name: "twice" }));
    assert(error.message.includes(node));
    assert(!(await client.listKeys()).keys.some((key) => key.name === "twice"));
    assert.deepEqual(paths, ["/v1/keys"]);
  }
});

test("unknown stays unknown", async (t) => {
  const [node] = await brokenNode(t, hangUp);
  const client = new Client({ url: `${node},${await unreachable(t)}`, timeout_seconds: 1 });
  await thrown(OutcomeUnknownError, client.acquire("a"));
});

test("calls that fail together move the client once", async (t) => {
  const replies = [];
  const [first] = await brokenNode(t, (reply) => replies.push(reply) > 1 && replies.map(hangUp));
  const [third, paths] = await brokenNode(t, hangUp);
  const client = new Client({ url: `${first},${live},${third}` });
  await Promise.all([client.usage(), client.usage()]);
  await client.usage();
  assert.deepEqual(paths, []);
});

test("neither an abort nor a wait that is cut short blames the node", async (t) => {
  const [first, firstPaths] = await brokenNode(t, busy);
  const [waiting, paths] = await brokenNode(t, () => undefined);
  // The pause after the 503 leaves less time than the wait asks for.
  const client = new Client({ url: `${first},${waiting}`, timeout_seconds: 0.04 });
  await thrown(OutcomeUnknownError, client.wait("a", { timeout_seconds: 2 }));
  for (const name of ["b", "c"]) {
    const stop = new AbortController();
    const call = client.wait(name, { timeout_seconds: 60, signal: stop.signal });
    await eventually(() => [...firstPaths, ...paths].includes(`/v1/resources/${name}/wait`));
    stop.abort();
    await assert.rejects(call, { name: "AbortError" });
  }
  assert.equal(firstPaths.length, 1);
});

test("a host that never completes a connection is passed over", async (t) => {
  const silent = createTcpServer((socket) => socket.on("error", () => undefined).resume());
  t.after(() => silent.close());
  await once(silent.listen(0, "127.0.0.1"), "listening");
  // Had the whole attempt timed out, its outcome would be unknown, and it would not be repeated.
  const client = new Client({ url: `https://127.0.0.1:${silent.address().port},${live}` });
  assert((await client.createKey()).api_key);
});

test("each address has its own proxy and prefix", async (t) => {
  const [proxy, paths] = await brokenNode(t, busy);
  process.env.http_proxy = proxy;
  t.after(() => delete process.env.http_proxy);
  const remote = proxy.replace("127.0.0.1", "0.0.0.0");
  await new Client({ url: `${remote}/x,${deployment.gateway}` }).usage();
  assert.deepEqual(paths, [`${remote}/x/v1/usage`]);
});
