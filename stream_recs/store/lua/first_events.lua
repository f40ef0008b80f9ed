-- Lowers the times at which items were first met, as `combined` in model/first_times.py does.
-- KEYS: meta; by item, the first time; by item, the first user and the second user's time. Times are in milliseconds,
-- and 0 is never. ARGV: a new token, the numbering of the items, then a JSON list of [item, first, user, second].
local meta, firsts, seconds = unpack(KEYS)
if (redis.call('HGET', meta, 'numbering') or '') ~= ARGV[2] then return end

local function earlier(one, other)
  if one == 0 or other == 0 then return one + other end
  return math.min(one, other)
end

local has_changed = false
for _, entry in ipairs(cjson.decode(ARGV[3])) do
  local item, new_first, new_user, new_second = unpack(entry)
  local first = redis.call('BITFIELD', firsts, 'GET', 'i64', 64 * item)[1]
  local user, second = unpack(redis.call('BITFIELD', seconds, 'GET', 'u16', 64 * item, 'GET', 'i48', 64 * item + 16))
  local old_first, old_user, old_second = first, user, second
  if first ~= 0 and user == 0 then second = first end  -- from format 1, which kept one time
  second = earlier(second, new_second)
  if first ~= 0 and user ~= new_user then second = earlier(second, math.max(first, new_first)) end
  if first == 0 or new_first < first then first, user = new_first, new_user end
  has_changed = has_changed or first ~= old_first or user ~= old_user or second ~= old_second
  redis.call('BITFIELD', firsts, 'SET', 'i64', 64 * item, string.format('%d', first))
  redis.call('BITFIELD', seconds, 'SET', 'u16', 64 * item, user, 'SET', 'i48', 64 * item + 16, string.format('%d', second))
end
if has_changed then redis.call('HSET', meta, 'first_events', ARGV[1]) end
