#!/usr/bin/env escript
%%! +S 1:1 +SDcpu 1 +SDio 1 +sbwt none
%% Keeps messages, and prints its allocators every 15 s. Usage: chat.escript healthy|fragment SECONDS
-mode(compile).

main([Fault, Seconds]) ->
    Table = ets:new(messages, []),
    [tick(Table, Fault, Second) || Second <- lists:seq(0, list_to_integer(Seconds))],
    ok.

tick(Table, Fault, Second) ->
    Count = 150 + round(50 * math:sin(Second / 70)),
    ets:insert(Table, {Second, [message() || _ <- lists:seq(1, Count)]}),
    ets:delete(Table, Second - 60),
    case {Fault, Second} of
        {"fragment", 100} -> burst(Table, 80000);
        {"fragment", 280} -> burst(Table, 200000);
        _ -> ok
    end,
    erlang:garbage_collect(),
    Second rem 15 =:= 0 andalso report(),
    timer:sleep(1000).

%% One message in sixteen outlives the burst, and pins the carrier that it lies in.
burst(Table, Count) ->
    Messages = [{N, message()} || N <- lists:seq(1, Count)],
    ets:insert(Table, {{kept, Count}, [Message || {N, Message} <- Messages, N rem 16 =:= 0]}).

message() -> binary:copy(<<0>>, 2000).

report() ->
    Names = [binary_alloc, eheap_alloc, ets_alloc, ll_alloc],
    Allocators = [{Name, erlang:system_info({allocator, Name})} || Name <- Names],
    io:format("~p.~n", [[{time_ns, os:system_time(nanosecond)}, {memory, erlang:memory()} | Allocators]]).
