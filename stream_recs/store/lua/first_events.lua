-- Lowers the time of each item's first event. ARGV: a new token, then pairs of an item's number and milliseconds.
local meta, first_events = KEYS[1], KEYS[2]
for i = 2, #ARGV, 2 do
  local known = redis.call('BITFIELD', first_events, 'GET', 'i64', '#' .. ARGV[i])[1]
  if known == 0 or known > tonumber(ARGV[i + 1]) then
    redis.call('BITFIELD', first_events, 'SET', 'i64', '#' .. ARGV[i], ARGV[i + 1])
    redis.call('HSET', meta, 'first_events', ARGV[1])
  end
end
