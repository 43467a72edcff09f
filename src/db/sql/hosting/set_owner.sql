-- The operator's way to change the owner. The previous owner keeps no access.
create function set_owner(p_project uuid, p_email text) returns reply
language plpgsql as $$
declare
    account accounts := lock_account(p_email);
    v_reply reply := lock_project(p_project, null, 'owner');
begin
    if not v_reply.refused then
        perform write_owner(p_project, null, account.id, null);
    end if;
    return v_reply;
end $$;
