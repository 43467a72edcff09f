-- One expression on each line. They run in order, in one transaction, and each is measured.
-- A note after one says why its cost may grow with the data. It must still not depend on the statistics.

-- The life of a lease.
op('acquire', '{"resource": "job"}', 'a')
op('acquire', '{"resource": "job", "has_receipt": true}', 'a')
op('renew', '{"lease": "a", "ttl_seconds": 90, "metadata": "{}"}', 'renewal')
op('save_checkpoint', '{"lease": "a", "data": "1"}', 'checkpoint')
op('drop_checkpoint', '{"lease": "a"}')
op('save_checkpoint', '{"lease": "a", "data": "2"}')
op('verify', jsonb_build_object('resource', 'job', 'fencing_token', next_token(0, clock(), 0)))
op('get_lease', '{"lease": "a"}')
op('status', '{"resource": "job"}')
op('acquire', '{"resource": "job"}', 'denied')
op('history', '{"resource": "job"}')
op('release', '{"lease": "a", "outcome": "failed"}', 'release')
op('release', '{"lease": "a", "outcome": "failed", "has_receipt": true}', 'release')
op('renew', '{"lease": "a"}')
op('acquire', '{"resource": "job", "unless_completed": true}', 'b')
op('release', '{"lease": "b", "outcome": "completed"}')
op('acquire', '{"resource": "job", "unless_completed": true}', 'completed')
op('progress', '{"resource": "job"}')
op('clear_progress', '{"resource": "job"}')
op('acquire', '{"resource": "task", "unless_completed": true, "max_attempts": 1}', 'only attempt')
op('release', '{"lease": "only attempt"}')
op('acquire', '{"resource": "task", "unless_completed": true, "max_attempts": 1}', 'exhausted')

-- Queues and watchers.
op('acquire', '{"resource": "job"}', 'c')
op('acquire', '{"resource": "job", "wait_ms": 60000}', 'd')
op('acquire', '{"resource": "job", "wait_ms": 60000, "waiter": "a copy"}', 'd')
op('acquire', '{"resource": "job", "wait_ms": 0}', 'd')
op('wait', '{"resource": "job", "wait_ms": 60000}', 'watcher')
op('wait', jsonb_build_object('resource', 'job', 'wait_ms', 60000, 'changed_since', (read_version(id('project'), 'job', clock())).version), 'observer')
op('charge_wait', '{}')
op('status', '{"resource": "job"}')
peek_queue(id('project'), 'job')
peek_status(id('project'), 'job', '')
op('release', '{"lease": "c"}')
op('acquire', '{"resource": "job", "wait_ms": 60000}', 'd')
op('acquire', '{"resource": "crowd", "wait_ms": 60000}', 'late')
op('acquire', '{"resource": "crowd", "wait_ms": 60000}', 'late')
op('acquire', '{"resource": "crowd", "wait_ms": 60000, "priority": -1}', 'patient')
op('acquire', '{"resource": "crowd", "wait_ms": 60000, "priority": 1}', 'urgent')
op('leave_queue', '{"resource": "crowd", "wait_ms": 0}', 'late')
keep_places(id('project'), '{crowd}', '{late}', '{60}')
op('status', '{"resource": "crowd"}') -- counts the queue
op('acquire', '{"resource": "crowd", "wait_ms": 0}', 'late') -- counts the first 1,000 places

-- Freezes, priorities, cancels, supersede numbers and minimum holds.
op('freeze_resource', '{"resource": "deploy", "reason": "why"}')
op('acquire', '{"resource": "deploy", "wait_ms": 60000, "supersede": 1}', 'old build')
op('acquire', '{"resource": "deploy", "wait_ms": 60000, "supersede": 2, "priority": 5}', 'new build')
op('acquire', '{"resource": "deploy", "wait_ms": 60000, "supersede": 1}', 'old build')
op('acquire', '{"resource": "deploy", "wait_ms": 60000}', 'cancelled')
ask(id('project'), 'waiter', jsonb_build_object('resource', 'deploy', 'id', waiter('deploy', 'cancelled')))
op('cancel_waiter', jsonb_build_object('resource', 'deploy', 'waiter_id', waiter('deploy', 'cancelled')))
op('acquire', '{"resource": "deploy", "wait_ms": 60000, "has_receipt": true}', 'cancelled')
ask(id('project'), 'freeze', '{"resource": "deploy"}')
op('unfreeze_resource', '{"resource": "deploy"}')
op('acquire', '{"resource": "deploy", "wait_ms": 60000, "supersede": 2, "priority": 5}', 'new build')
op('release', '{"lease": "new build", "min_hold_seconds": 5}')

-- Ends by revocation and by time.
op('revoke_lease', '{"lease": "d"}')
op('acquire', '{"resource": "job"}', 'blocked')
op('revoke_lease', '{"lease": "d", "immediate": true}')
op('acquire', '{"resource": "job"}', 'e')
set_config('test.shift', '2 minutes', true)
op('acquire', '{"resource": "job"}', 'f')

-- Paths, semaphores and policies.
op('acquire', '{"resource": "tree", "paths": ["src"]}', 'g')
op('acquire', '{"resource": "tree", "mode": "shared", "wait_ms": 60000}', 'h')
op('acquire', '{"resource": "tree", "paths": ["src/a"]}', 'in the way')
op('conflicts', '{"resource": "tree", "paths": ["src"]}')
peek_queue(id('project'), 'tree')
op('release', '{"lease": "g"}')
op('set_policy', '{"resource": "pool", "expect_every_seconds": 1}')
op('acquire', '{"resource": "pool", "mode": "semaphore", "capacity": null}', 'i')
op('acquire', '{"resource": "pool", "mode": "semaphore", "capacity": null, "wait_ms": 60000}', 'j')
op('update_policy', '{"resource": "pool", "capacity": null, "named": ["capacity"]}')
op('acquire', '{"resource": "pool", "mode": "semaphore", "capacity": null, "wait_ms": 60000}', 'j')
op('get_policy', '{"resource": "pool"}')
op('acquire', '{"resource": "seats", "mode": "semaphore", "capacity": 3}', 'first seat')
op('acquire', '{"resource": "seats", "mode": "semaphore", "capacity": 3}', 'second seat')
op('renew', '{"lease": "first seat"}', 'seat renewal')
op('renew', '{"lease": "first seat", "has_receipt": true}', 'seat renewal')
op('release', '{"lease": "first seat"}')
op('release', '{"lease": "second seat", "min_hold_seconds": 5}')
set_config('test.shift', '150 seconds', true)
op('project_metrics', '{"prefix": "pool"}')
op('project_metrics', '{}') -- lists up to 5,000 names
report_overdue_jobs(10)
op('delete_policy', '{"resource": "pool"}')

-- Many leases.
op('acquire_batch', '{"resources": ["x", "y"]}', 'batch')
op('acquire_batch', '{"resources": ["x", "y"]}', 'batch')
op('acquire_batch', '{"resources": ["x", "z"]}', 'denied batch')
op('acquire_batch', '{"resources": ["x", "deploy"], "count": 1, "unless_completed": true}', 'some')
op('acquire_batch', '{"resources": ["x", "deploy"], "count": 1, "unless_completed": true}', 'some')
op('acquire_batch', '{"resources": ["x", "deploy"], "count": 1}', 'too few')
op('acquire_batch', '{"resources": ["task"], "count": 1, "unless_completed": true, "max_attempts": 1}', 'none left')
op('renew_many', jsonb_build_object('lease_ids', array[id('batch1'), id('batch2'), id('e')], 'ttl_seconds', 120))
op('release_many', jsonb_build_object('lease_ids', array[id('batch1'), id('batch2'), id('e')]))

-- Lists, keys and usage.
op('list_leases', '{}')
op('list_resources', '{"prefix": "other/"}')
op('list_resources', '{"overdue": true}')
op('list_audit', '{}')
op('list_keys', '{}')
op('list_incidents', '{}') -- looks for expiries among 1,000 holders
op('list_incidents', '{"prefix": "task"}')
op('list_incidents', '{"prefix": "other/"}') -- reads up to 1,000 incidents
op('get_usage', '{}')
record_spending(id('batch'), jsonb_build_array(jsonb_build_object('project_id', id('project'), 'key_id', id('key'), 'day', '2030-01-15', 'call', 'acquire', 'status', 'GRANTED', 'units', 1, 'idle_ms', 0)))
op('usage_breakdown', '{}')
op('confirm_key')
op('create_key', jsonb_build_object('name', '', 'role', 'worker', 'new_key_id', id('new key'), 'secret_hash', ''))
op('rotate_key', jsonb_build_object('key_id', id('new key'), 'overlap_seconds', 0, 'new_key_id', id('next key'), 'secret_hash', ''))
op('revoke_key', jsonb_build_object('key_id', id('next key'), 'revoke_made_keys', true, 'revoke_leases', true)) -- reads every holder
inspect_key(id('project'), id('key')) -- the same
find_keys(array[id('key')])
find_cell()
op('confirm_units', '{"units": 2000000}', 'a')

-- The console.
browse_resources(id('project'), 'job', null, '{failed,expired}', 'j', 1) -- reads every holder, and counts up to 10,000 leases
browse_resources(id('project'), '', null, '{all}', 'other/', 1) -- counts up to 10,000 leases and waiters
browse_resources(id('project'), '', null, '{held}', '', 1) -- the same
browse_resources(id('project'), '', null, '{queued}', 'd', 1) -- the same
browse_resources(id('project'), '', null, '{overdue}', '', 1) -- the same
browse_resources(id('project'), '', null, '{frozen}', '', 1) -- the same
resource_row_json(read_standing(id('project'), null), 'job') -- counts up to 101 failures
list_runs(id('project'), 'job', '', null, false, null, 1)
list_runs(id('project'), 'job', '', null, false, 'rz', 1)
list_runs(id('project'), 'job', '', null, true, null, 1)
look_up_paths(id('project'), '{src}', 'tree', '')
look_up_paths(id('project'), '{src}', null, '') -- reads every name
inspect_resource(id('project'), 'job', 9007199254740992, 1) -- reads the last 1,000 leases
ask(id('project'), 'run', '{"resource": "job"}')
ask(id('project'), 'lease', jsonb_build_object('id', id('f')))
ask(id('project'), 'key', jsonb_build_object('id', id('key')))
ask(id('project'), 'policy', '{"resource": "job", "max_hold_seconds": 1}') -- reads the last 20 leases
ask(id('project'), 'failures', '{"resource": "job"}') -- counts the job's failures
op('dismiss_failures', '{"resource": "pool"}')
usage_by_day(id('project'), null, 20)
export_page(id('project'), id('owner of project'), 'project', null)
export_page(id('project'), null, 'key', null)
export_page(id('project'), null, 'resource', '["p"]')
export_page(id('project'), null, 'lease', '["p", 1]')
export_page(id('project'), null, 'progress', '["p", ""]')
export_page(id('project'), null, 'audit', '[9000]')
export_page(id('project'), null, 'usage', null)
claim_form(hash('form'), hash('browser'), false)
claim_form(hash('form'), hash('browser'), false)
settle_form(hash('form'), '')

-- Accounts, teams and billing.
request_link('you@example.com', 'new', 'client', 5, 5, null)
claim_mail(hash('mailed link'), 60)
settle_mail(id('mail'), 60)
issue_link(hash('link'), 'you@example.com', 60)
find_link(hash('link'))
redeem_link(hash('link'), hash('session'), 60, null, null, null, 3)
find_session(hash('session'))
create_own_project(id('owner of project'), id('second'), 'second', id('second key'), '', 3)
charge(read_standing(id('second'), null), 1001, true)
list_own_projects(id('owner of project'), nil_uuid(), 10)
find_own_project(id('project'), id('owner of project'))
rename_project(id('second'), id('owner of project'), 'renamed')
invite(id('second'), id('owner of project'), 'you@example.com', 'admin', 10, 60)
revoke_invitation(id('second'), id('owner of project'), (select id from invitations where project_id = id('second')))
find_invitation(hash('project'))
accept_invitation(hash('project'), hash('new session'), 60)
add_member(id('second'), 'you@example.com', 'reader')
list_team(id('second'))
change_member(id('second'), id('owner of project'), (select id from accounts where email = 'you@example.com'), 'worker', true, null)
ask(id('second'), 'project', '{}')
offer_project(id('second'), id('owner of project'), (select id from accounts where email = 'you@example.com'), 3, null)
cancel_offer(id('second'), (select id from accounts where email = 'you@example.com'), (select id from accounts where email = 'you@example.com'))
offer_project(id('second'), id('owner of project'), (select id from accounts where email = 'you@example.com'), 3, null)
accept_project(id('second'), (select id from accounts where email = 'you@example.com'), 3, null)
set_owner(id('second'), 'project@example.com')
set_owner(id('second'), 'you@example.com')
claim_checkout(id('second'))
release_checkout(id('second'))
add_customer(id('second'), 'customer')
claim_customer('customer')
apply_reading('customer', 1, true, 'active', null, null)
has_subscription(id('second'))
warn_of_quotas(nil_uuid()) -- a batch of 2,000 projects
end_sessions(hash('session'), id('owner of project'))
ask(null, 'account', jsonb_build_object('id', id('owner of project')))
delete_account((select id from accounts where email = 'you@example.com'), null)
claim_customer(null)
forget_customer('customer')

-- The operator.
create_project(id('third'), 'third', 'free', id('third key'), '')
change_project(id('third'), 'pro', true, false)
set_plan('new', 1, null, null, false)
list_plans()
set_cell(1) -- counts every key
refusal_of(refuse_plan('none')) is null
list_projects(null, nil_uuid(), 1)
list_accounts('project@example.com', 1)
suspend_account(id('owner of project'), 'abuse')
suspend_account(id('owner of project'), null)

-- A node's own work.
check_in(jsonb_build_object('node_id', id('node'), 'earlier_marks', array[1]))
check_in(jsonb_build_object('node_id', id('node'), 'epoch', (select epoch from recovery), 'mark', 9000, 'earlier_marks', array[1], 'delete_from', 0, 'delete_below', 1, 'alive_ms', 60000))
passes((select (id('node'), 1, epoch, array[1, 9000], 0, '-infinity')::group_guard from recovery))
check_out(id('another node'), (select epoch from recovery), '{}')
collect_lease_ends()
watch_backends()
end_backends('{}', '{}')
test_notifications()
report_successor(jsonb_build_object('node_id', id('node'), 'idle_ms', 0, 'rises', jsonb_build_array(jsonb_build_object('project_id', id('project'), 'resource', 'job', 'seconds', 90, 'mark', 9000)))) -- finds the longest TTL of all projects
op('acquire', '{"resource": "x"}', 'paused')
end_pause(id('project'))
after_clock_step((select recovery from recovery), -1) -- reads every mark
set_config('test.shift', '3 days', true)
note_use(find_progress(id('project'), 'job', null), clock())
sweep('expiries', 0) -- a batch of 2,000 holders
sweep('receipts', 0)
sweep('history', 0)
sweep('progress', 0)
sweep('audit', 0)
sweep('recovery', 0) -- a batch of 200 projects
sweep('projects', 0)
sweep('accounts', 0)
sweep('queues', 0) -- reads every ticket
recover(1, 0) -- ends every lease
