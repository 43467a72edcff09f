-- A lease, and until when it keeps others out. Null if the project has no such lease.
create function inspect_lease(p_project uuid, p_lease uuid) returns json
language plpgsql as $$
declare
    caller standing := read_standing(p_project, null);
    lease leases;
    res resources;
begin
    select * into lease from leases where project_id = p_project and id = p_lease;
    if not found then
        return null;
    end if;
    select * into res from resources where project_id = p_project and name = lease.resource;
    return json_build_object(
        'lease', lease_json(lease, caller, false),
        'occupied_until', case when lease.holds_slot and slot_frees_at(lease, res, caller) > caller.now
                               then slot_frees_at(lease, res, caller) end);
end $$;
