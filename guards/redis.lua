-- Fencepost guard for Redis and Valkey: checks a token and runs one command, atomically.
--
--   EVAL <script> 2 <fence key> <key> <token> <slot> <command> [argument ...]
--   EVAL <script> 1 <fence key> <token> <slot>          (only raises the fence)
--
-- The fence key is a hash from slot to token; use one per resource. A token below the slot's
-- fence gets the error FENCEPOST_STALE, and the command is not run.

-- Lua's numbers are doubles: exact below 2^53, as every token is.
local function whole_number(text)
  local digits = text == '0' or string.match(text or '', '^[1-9]%d*$')
  return digits and tonumber(text) < 2 ^ 53 and tonumber(text)
end

local token, slot, command = ARGV[1], ARGV[2], ARGV[3]
if not whole_number(token) or token == '0' or not whole_number(slot) then
  return redis.error_reply('FENCEPOST_INVALID needs a token from 1 to 2^53 - 1 and a slot of 0 or more')
end
if #KEYS ~= (command and 2 or 1) then
  return redis.error_reply('FENCEPOST_INVALID needs the fence key and, with a command, the key that it acts on')
end

local fence = redis.call('HGET', KEYS[1], slot)
if fence and tonumber(token) < tonumber(fence) then
  return redis.error_reply('FENCEPOST_STALE token ' .. token .. ' is below the fence at ' .. fence)
end
if fence ~= token then
  redis.call('HSET', KEYS[1], slot, token)
end

if not command then
  return redis.status_reply('OK')
end
return redis.call(command, KEYS[2], unpack(ARGV, 4))
