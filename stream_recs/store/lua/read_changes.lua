-- The next items to have changed in the catalogue, each with the number of its last change; then their fields.
-- KEYS: the items by their last change, then a hash for each field. ARGV: the last number that is known, and how many.
local changed = redis.call('ZRANGEBYSCORE', KEYS[1], '(' .. ARGV[1], '+inf', 'WITHSCORES', 'LIMIT', 0, ARGV[2])
if #changed == 0 then return {} end
local items = {}
for i = 1, #changed, 2 do items[#items + 1] = changed[i] end
local reply = {changed[#changed], items}
for i = 2, #KEYS do reply[i + 1] = redis.call('HMGET', KEYS[i], unpack(items)) end
return reply
