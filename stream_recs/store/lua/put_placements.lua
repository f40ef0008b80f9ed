-- Stores and deletes placements as one, if none has changed since they were read.
-- KEYS: meta, the placements. ARGV: the token that was read, the new one, then a JSON list of [name, JSON or ''].
local token = redis.call('HGET', KEYS[1], 'placements') or ''
if token == ARGV[2] then return 1 end  -- only its reply was lost
if token ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], 'placements', ARGV[2])
for _, change in ipairs(cjson.decode(ARGV[3])) do
  if change[2] == '' then redis.call('HDEL', KEYS[2], change[1]) else redis.call('HSET', KEYS[2], change[1], change[2]) end
end
return 1
