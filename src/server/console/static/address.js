// Addresses, such as #/people?gallery=default&q=ann. Each holds all that is needed to show its page again.

/** Fires "go" when a page asks for another. */
export const addressEvents = new EventTarget();

/** The page and the parameters that the address bar names. */
export function currentAddress() {
  const [page, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { page, params: new URLSearchParams(query.join("?")) };
}

/**
 * The address of a page, in the present gallery unless `params` names another. Empty values are left out.
 * @param {string} page
 * @param {Record<string, string | undefined>} [params]
 */
export function href(page, params) {
  const all = Object.entries({ gallery: currentAddress().params.get("gallery"), ...params });
  const query = new URLSearchParams(all.flatMap(([key, value]) => (value ? [[key, value]] : [])));
  return query.size ? `#/${page}?${query}` : `#/${page}`;
}

/**
 * Shows another page, without asking about unsaved work.
 * @param {string} address
 * @param {{replace?: boolean}} [options] With `replace`, Back does not return to the present page.
 */
export function go(address, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  addressEvents.dispatchEvent(new Event("go"));
}
