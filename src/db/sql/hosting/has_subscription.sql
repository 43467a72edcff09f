create function has_subscription(p_project uuid) returns json
language sql as $$ select to_json(is_subscribed(p_project)) $$;
