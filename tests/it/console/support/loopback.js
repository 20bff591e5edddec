// The tests' own HTTP servers.

import { once } from "node:events";
import { createServer } from "node:http";

/**
 * Serves on a free port of the loopback address.
 * @param {import("node:http").RequestListener} respond
 */
export async function serve(respond) {
  const server = createServer(respond).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  return { url: `http://127.0.0.1:${port}`, close };
}
