/**
 * The client of Fencepost, a lease service with fencing tokens. Start with {@link fencepost.Client#hold}.
 *
 * <p>A lease cannot stop a worker that is paused and then writes. Only a guard in the store can: see {@link
 * fencepost.JdbcGuard}.
 */
package fencepost;
