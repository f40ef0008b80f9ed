-- Drops the journal entries that the rows now hold. ARGV: the finished cursor, its token, position and backlog.
local meta, journal = KEYS[1], KEYS[2]
if redis.call('HGET', meta, 'cursor') ~= ARGV[1] then return 0 end
redis.call('HDEL', meta, 'cursor')
redis.call('HSET', meta, 'epoch', ARGV[2], 'settled', ARGV[3])
redis.call('HINCRBY', meta, 'backlog', '-' .. ARGV[4])
redis.call('XTRIM', journal, 'MINID', ARGV[3] .. '-1')
return 1
