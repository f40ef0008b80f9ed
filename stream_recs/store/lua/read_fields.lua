-- The same fields of several hashes.
local reply = {}
for i, hash in ipairs(KEYS) do reply[i] = redis.call('HMGET', hash, unpack(ARGV)) end
return reply
