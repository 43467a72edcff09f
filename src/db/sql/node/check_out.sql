-- A node calls this after answering its last call. A database that has this commit also has all of the node's earlier
-- commits, so no roll call needs to wait for the node. That is true only if none of them has been lost so far.
create function check_out(p_node uuid, p_epoch uuid, p_marks bigint[]) returns void
language plpgsql as $$
begin
    perform set_config('synchronous_commit', 'local', true);
    if has_marks(p_node, p_marks) and exists (
        select from recovery state
        where is_this_server(state, state.tableoid) and epoch = p_epoch and p_node <> all (awaited_nodes))
    then
        delete from nodes where id = p_node;
        delete from marks where node_id = p_node;
    end if;
end $$;
