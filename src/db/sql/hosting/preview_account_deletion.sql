-- What deleting an account would delete, those projects with members first, and how many it would leave.
create function preview_account_deletion(p_account uuid) returns json
language sql as $$
    with mine as (
        select name, owner_of(id) is not distinct from p_account as is_owned,
               (select count(*) from project_members where project_id = id) as members
        from projects where id = any (array(select projects_of(p_account))) and deleted_at is null)
    select json_build_object(
        'owned', array(select json_build_object('name', name, 'members', members) from mine
                       where is_owned order by members desc, name collate "C" limit 100),
        'owned_count', (select count(*) from mine where is_owned),
        'joined_count', (select count(*) from mine where not is_owned))
$$;
