-- Stores profiles, their table deltas and the sources' positions: all of them or none.
-- ARGV: the commit as JSON, its journal entry, the versions that its profiles replace, the precision of
-- the learned weights, then its profiles and chunks of ledgers end to end. An empty one is deleted.
-- Returns 'stored', or why not: 'paused' by another process, a 'source' is at another position, or a 'conflict',
-- which means that what the writer read is stale.
local meta, journal, items, commits, sources, pause, latest, precision, users, ledgers, results, trails = unpack(KEYS, 1, 12)
local commit, entry, versions = cjson.decode(ARGV[1]), ARGV[2], ARGV[3]

-- Calls a command on a long list, a part at a time, and returns how many of its keys or fields it found.
local function call_in_parts(list, command, ...)
  local found = 0
  for i = 1, #list, 2000 do
    local words = {...}
    for j = i, math.min(i + 1999, #list) do words[#words + 1] = list[j] end
    local reply = redis.call(command, unpack(words))
    if type(reply) == 'number' then found = found + reply end
    for _, value in ipairs(type(reply) == 'table' and reply or {}) do found = found + (value and 1 or 0) end
  end
  return found
end

-- A long profile comes as a patch: pieces of the stored one or of `text`, and where each goes.
local function apply(patch, key, text)
  local parts = {}
  for i, piece in ipairs(patch.pieces) do
    local _, first, last, is_stored = unpack(piece)
    parts[i] = is_stored and redis.call('GETRANGE', key, first, last - 1) or text:sub(first + 1, last)
  end
  if not patch.is_in_place then redis.call('DEL', key) end
  -- The last piece goes first, so that a new value gets its size at once and has no spare room.
  for i = #parts, 1, -1 do redis.call('SETRANGE', key, patch.pieces[i][1], parts[i]) end
end

-- First the checks, which write nothing.
if redis.call('ZSCORE', commits, commit.token) then return 'stored' end  -- only its reply was lost
if (redis.call('GET', pause) or commit.writer) ~= commit.writer then return 'paused' end
for _, move in ipairs(commit.moves) do
  if (redis.call('HGET', sources, move.source) or '') ~= move.before then return 'source' end
end
local rule, last_items, parent, numbered, replacing, numbering, identity =
  unpack(redis.call('HMGET', meta, 'rule', 'items', 'commit', 'numbered', 'replacing', 'numbering', 'identity'))
if (rule and rule ~= commit.rule) or (replacing or '') ~= commit.replacing then return 'conflict' end
if (numbering or '') ~= commit.numbering or (identity or '') ~= commit.identity then return 'conflict' end
if commit.items > 0 and last_items ~= commit.items_token then
  local known = redis.call('LINDEX', items, commit.items - 1) or ''
  if known:sub(1, #commit.items_token) ~= commit.items_token then return 'conflict' end
end
local taken = {}
for i = 1, #commit.numbered, 2 do taken[#taken + 1] = commit.numbered[i] end
if commit.highest_number >= tonumber(numbered or 0) or call_in_parts(taken, 'HMGET', users) > 0 then return 'conflict' end
local values, start = {}, 1
for i, size in ipairs(commit.sizes) do values[i], start = ARGV[5]:sub(start, start + size - 1), start + size end
local absent, written, emptied, none = {}, {}, {}, string.rep('\0', 8)
for i = 1, #KEYS - 12 do
  local key, version, profile = KEYS[12 + i], versions:sub(8 * i - 7, 8 * i), values[i]
  if version == none then
    absent[#absent + 1] = key
  elseif redis.call('GETRANGE', key, '0', '7') ~= version then
    return 'conflict'
  end
  if commit.patches[tostring(i)] then
    redis.call('SETRANGE', key, 0, '')  -- changes nothing; an ACL that lacks it must fail the script before it writes
  elseif profile == '' then
    emptied[#emptied + 1] = key
  else
    written[#written + 1], written[#written + 2] = key, profile
  end
end
if call_in_parts(absent, 'EXISTS') > 0 then return 'conflict' end

-- A full Redis refuses a script's first write and no later one, so this one must be of a kind that it refuses.
local position = redis.call('HINCRBY', meta, 'position', 1)
redis.call('XADD', journal, string.format('%d-0', position), 'parent', parent or '', 'deltas', entry)
redis.call('HSET', meta, 'format', commit.format, 'layout', commit.layout, 'rule', commit.rule, 'commit', commit.token)
call_in_parts(written, 'MSET')
call_in_parts(emptied, 'DEL')
for i, patch in pairs(commit.patches) do apply(patch, KEYS[12 + i], values[tonumber(i)]) end
for i, name in ipairs(commit.chunks) do
  local chunk = values[#KEYS - 12 + i]
  if chunk == '' then redis.call('HDEL', ledgers, name) else redis.call('HSET', ledgers, name, chunk) end
end
call_in_parts(commit.numbered, 'HSET', users)
for number, user in pairs(commit.unnumbered) do
  redis.call('HDEL', users, number)
  redis.call('ZREM', latest, user)
end
for _, result in ipairs(commit.results) do
  if redis.call('HINCRBY', results, result[1], result[2]) == 0 then redis.call('HDEL', results, result[1]) end
end
call_in_parts(commit.trailed, 'ZADD', trails)
call_in_parts(commit.untrailed, 'ZREM', trails)
call_in_parts(commit.untrailed, 'ZREM', latest)
for _, move in ipairs(commit.moves) do redis.call('HSET', sources, move.source, move.after) end
for counter, amount in pairs(commit.counts) do redis.call('HINCRBY', meta, counter, amount) end
if commit.counts.removals then redis.call('HSET', meta, 'last_removal', position) end

-- The users with the latest events, whose times set the stream's clock.
for user, time in pairs(commit.latest) do redis.call('ZADD', latest, 'GT', time, user) end
redis.call('ZREMRANGEBYRANK', latest, 0, -1 - commit.latest_kept)
local ranked, times = redis.call('ZRANGE', latest, 0, -1, 'REV', 'WITHSCORES'), {}
for i = 2, #ranked, 2 do times[i / 2] = ranked[i] end
redis.call('HSET', meta, 'latest', table.concat(times, ' '))
if commit.weights ~= '' then
  redis.call('HSET', meta, 'weights', commit.weights)
  redis.call('SET', precision, ARGV[4])
end

-- The token is kept for a week, so that a commit that is sent again is known.
local now = tonumber(redis.call('TIME')[1])
redis.call('ZADD', commits, now, commit.token)
redis.call('ZREM', commits, commit.previous)
redis.call('ZREMRANGEBYSCORE', commits, 0, now - 7 * 86400)
return 'stored'
