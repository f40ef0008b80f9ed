-- Stores profiles, their table deltas and the sources' positions: all of them or none.
-- ARGV: the commit as JSON, its journal entry, the versions that its profiles replace, the certainty of
-- the learned weights, then the profiles.
local meta, journal, items, commits, sources, pause, latest, certainty, users = unpack(KEYS, 1, 9)
local commit, entry, versions = cjson.decode(ARGV[1]), ARGV[2], ARGV[3]

if redis.call('ZSCORE', commits, commit.token) then return 'stored' end  -- only its reply was lost
if (redis.call('GET', pause) or commit.writer) ~= commit.writer then return 'paused' end
for _, move in ipairs(commit.moves) do
  if (redis.call('HGET', sources, move.source) or '') ~= move.before then return 'source' end
end
local rule, last_items, parent, numbered = unpack(redis.call('HMGET', meta, 'rule', 'items', 'commit', 'numbered'))
if rule and rule ~= commit.rule then return 'moved' end
if (redis.call('HGET', meta, 'replacing') or '') ~= commit.replacing then return 'moved' end
if commit.items > 0 and last_items ~= commit.items_token then
  local known = redis.call('LINDEX', items, commit.items - 1) or ''
  if known:sub(1, #commit.items_token) ~= commit.items_token then return 'moved' end
end
for _, change in ipairs(commit.numbers) do  -- a user's number, and their key or '' to free it
  local taken = tonumber(change[1]) >= tonumber(numbered or 0) or redis.call('HEXISTS', users, change[1]) == 1
  if taken and change[2] ~= '' then return 'moved' end
end
for i = 1, #KEYS - 9 do
  local version = redis.call('GETRANGE', KEYS[9 + i], 0, 7)
  if version == '' then version = string.rep('\0', 8) end
  if version ~= versions:sub(8 * i - 7, 8 * i) then return 'moved' end
end

-- A full Redis refuses a script's first write and no later one, so this one must be of a kind that it refuses.
local position = redis.call('HINCRBY', meta, 'position', 1)
redis.call('XADD', journal, string.format('%d-0', position), 'parent', parent or '', 'deltas', entry)
redis.call('HSET', meta, 'format', commit.format, 'layout', commit.layout, 'rule', commit.rule, 'commit', commit.token)
for i = 1, #KEYS - 9 do
  if ARGV[4 + i] == '' then redis.call('DEL', KEYS[9 + i]) else redis.call('SET', KEYS[9 + i], ARGV[4 + i]) end
end
for _, change in ipairs(commit.numbers) do
  if change[2] == '' then
    redis.call('ZREM', latest, redis.call('HGET', users, change[1]) or '')
    redis.call('HDEL', users, change[1])
  else
    redis.call('HSET', users, change[1], change[2])
  end
end
if commit.counts.removals then redis.call('HSET', meta, 'last_removal', position) end
for _, move in ipairs(commit.moves) do redis.call('HSET', sources, move.source, move.after) end
for counter, amount in pairs(commit.counts) do redis.call('HINCRBY', meta, counter, amount) end

for user, time in pairs(commit.latest) do redis.call('ZADD', latest, 'GT', time, user) end
redis.call('ZREMRANGEBYRANK', latest, 0, -1 - commit.latest_kept)
local ranked, times = redis.call('ZRANGE', latest, 0, -1, 'REV', 'WITHSCORES'), {}
for i = 2, #ranked, 2 do times[i / 2] = ranked[i] end
redis.call('HSET', meta, 'latest', table.concat(times, ' '))
if commit.weights ~= '' then
  redis.call('HSET', meta, 'weights', commit.weights)
  redis.call('SET', certainty, ARGV[4])
end

local now = tonumber(redis.call('TIME')[1])
redis.call('ZADD', commits, now, commit.token)
redis.call('ZREM', commits, commit.previous)
redis.call('ZREMRANGEBYSCORE', commits, 0, now - 7 * 86400)
return 'stored'
