/** Follows a list's cursor, since the server may end a page early to limit its size or cost. */

import type { ConflictsOptions, PageOptions } from "./options.js";
import type { Conflicts } from "./wire/resources.js";

const DEFAULT_LIMIT = 100;

export type PageOf<Rows extends string> = Record<Rows, unknown[]> & { next_cursor: string | null };

/** Reads until it has `limit` rows or the list ends. `rows` names the field with the rows. */
export async function fullPage<Rows extends string, Page extends PageOf<Rows>>(
  rows: Rows,
  options: PageOptions,
  read: (options: PageOptions) => Promise<Page>,
): Promise<Page> {
  const limit = options.limit ?? DEFAULT_LIMIT;
  let page = await read(options);
  while (page.next_cursor && page[rows].length < limit) {
    const found = page[rows];
    page = await read({ ...options, cursor: page.next_cursor, limit: limit - found.length });
    page[rows].unshift(...found);
  }
  return page;
}

export async function allConflicts(
  options: ConflictsOptions,
  read: (options: ConflictsOptions) => Promise<Conflicts>,
): Promise<Conflicts> {
  const found = await read(options);
  while (found.next_cursor) {
    const more = await read({ ...options, cursor: found.next_cursor });
    found.holders.push(...more.holders);
    found.blocked.push(...more.blocked);
    found.next_cursor = more.next_cursor;
  }
  return found;
}
