-- Fixes the commits that are to be compacted, unless an unfinished run has. Returns the state.
-- The field `settled` holds the position of the last commit that was compacted.
local meta = KEYS[1]
local cursor, position, compacted, backlog =
  unpack(redis.call('HMGET', meta, 'cursor', 'position', 'settled', 'backlog'))
if not cursor and position ~= compacted then
  redis.call('HSET', meta, 'cursor', table.concat({ARGV[1], position, backlog, '0 0'}, ' '))
end
return redis.call('HGETALL', meta)
