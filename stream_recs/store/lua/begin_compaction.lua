-- Fixes the commits that are to be settled, unless an unfinished run has. Returns the state.
local meta = KEYS[1]
local cursor, position, settled, backlog = unpack(redis.call('HMGET', meta, 'cursor', 'position', 'settled', 'backlog'))
if not cursor and position ~= settled then
  redis.call('HSET', meta, 'cursor', table.concat({ARGV[1], position, backlog, '0 0'}, ' '))
end
return redis.call('HGETALL', meta)
