-- Puts rebuilt tables in place, if they are whole and no commit has come since their profiles were read.
-- ARGV: the `building` mark, the last commit's token, then the new generation, rule, epoch and number of users.
-- If the items are numbered anew, their numbering and last token follow, and KEYS has pairs of a staged key and its own.
local meta, journal = KEYS[1], KEYS[2]
local building, commit, epoch, position = unpack(redis.call('HMGET', meta, 'building', 'commit', 'epoch', 'position'))
if epoch == ARGV[5] then return 1 end
if building ~= ARGV[1] or (commit or '') ~= ARGV[2] then return 0 end
redis.call('HDEL', meta, 'cursor')
redis.call('HSET', meta, 'generation', ARGV[3], 'rule', ARGV[4], 'epoch', ARGV[5], 'users', ARGV[6])
redis.call('HSET', meta, 'settled', position, 'backlog', 0)
redis.call('UNLINK', journal)
if ARGV[7] then
  for i = 3, #KEYS, 2 do redis.call('RENAME', KEYS[i], KEYS[i + 1]) end
  redis.call('HSET', meta, 'numbering', ARGV[7], 'items', ARGV[8])
end
return 1
