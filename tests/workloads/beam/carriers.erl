%% A node that fragments its ETS carriers, or uses them well.
%%
%%   escript carriers.erl fragmenting|healthy FILE [SNAPSHOTS [MILLISECONDS_APART]]
%%
%% appends snapshots to FILE. On a running node, call carriers:start(fragmenting).
-module(carriers).
-export([main/1, start/1, snapshot/0, save/1, audit/1]).
-mode(compile).

-define(ROWS, 120000).

main([Mode, File]) -> main([Mode, File, "1"]);
main([Mode, File, Count]) -> main([Mode, File, Count, "200"]);
main([Mode, File, Count, Apart]) ->
    start(list_to_atom(Mode)),
    [begin
         timer:sleep(list_to_integer(Apart)),
         ok = file:write_file(File, io_lib:format("~p.~n", [snapshot()]), [append])
     end || _ <- lists:seq(1, list_to_integer(Count))].

%% Returns once the table has its final shape. Its owner lives on, and makes a little garbage.
start(Mode) ->
    Caller = self(),
    Owner = spawn(fun() ->
        Table = ets:new(rows, []),
        [ets:insert(Table, {Key, lists:seq(1, 60)}) || Key <- lists:seq(1, ?ROWS)],
        thin(Mode, Table),
        Caller ! {self(), ready},
        churn([])
    end),
    receive {Owner, ready} -> ok end.

%% One row in twenty is left in every carrier, so none can be freed and most go to the pool.
%% Binaries made afterwards take some of those over, where the pool is shared (+Mucp @).
thin(fragmenting, Table) ->
    [ets:delete(Table, Key) || Key <- lists:seq(1, ?ROWS), Key rem 20 =/= 0],
    put(binaries, [binary:copy(<<Key>>, 2000) || Key <- lists:seq(1, 3000)]);
thin(healthy, _) -> ok.

churn(_) ->
    timer:sleep(20),
    churn(lists:seq(1, 5000)).

snapshot() ->
    Allocators = erlang:system_info(alloc_util_allocators),
    [{time_ns, os:system_time(nanosecond)},
     {memory, erlang:memory()},
     {allocators, [{Name, erlang:system_info({allocator, Name})} || Name <- Allocators]}].

%% One snapshot in each form that people save, and its totals.
save(Folder) ->
    Names = erlang:system_info(alloc_util_allocators),
    All = [{Name, erlang:system_info({allocator, Name})} || Name <- Names],
    Recon = [{{Name, Number}, Info} || {Name, Instances} <- All, {instance, Number, Info} <- Instances],
    Forms = [{"printed", io_lib:format("~p.~n", [All])},
             {"one-line", io_lib:format("{ok, ~0p}", [All])},
             {"term-each", [io_lib:format("~p.~n", [Each]) || Each <- All]},
             {"unnamed", [io_lib:format("~p~n", [Instances]) || {_, Instances} <- All]},
             {"recon", io_lib:format("~p.~n", [{erlang:memory(), Recon}])},
             {"map", term_to_binary(maps:from_list(All))},
             {"external", term_to_binary(All)},
             {"compressed", term_to_binary(All, [compressed])},
             {"shortened", io_lib:format("~P~n", [All, 30])},
             {"totals", json(totals(All))}],
    [ok = file:write_file(filename:join(Folder, Name), Data) || {Name, Data} <- Forms].

%% The tests' oracle. Whenever anybody asks this node about its allocators, appends the totals of
%% that very answer to FILE as a line of JSON.
audit(File) ->
    Tracer = spawn(fun Loop() ->
        receive
            {trace, _, return_from, _, Allocators} -> file:write_file(File, json(totals(Allocators)), [append]);
            _ -> ok
        end,
        Loop()
    end),
    %% system_info({allocator, _}) hands over to this function.
    erlang:trace_pattern({erlang, alloc_info, 1}, [{'_', [], [{return_trace}]}], [global]),
    erlang:trace(all, true, [call, {tracer, Tracer}]).

json(Rows) ->
    Texts = [io_lib:format("[\"~s\",~b,\"~s\",~b,~b,~b,~b,~b]", tuple_to_list(Row)) || Row <- Rows],
    ["[", lists:join(",", Texts), "]\n"].

%% {Allocator, Instance, Kind, Carriers, CarrierBytes, Blocks, BlockBytes, ForeignBytes}
totals(Allocators) ->
    [{Name, Number, Kind, now_of(carriers, Figures), now_of(carriers_size, Figures),
      lists:sum([Count || {_, Count, _} <- blocks(Name, Figures)]),
      lists:sum([Size || {_, _, Size} <- blocks(Name, Figures)]),
      lists:sum([Size || {Type, _, Size} <- blocks(Name, Figures), Type =/= Name])}
     || {Name, Instances} <- Allocators, is_list(Instances),
        {instance, Number, Sections} <- Instances,
        {Kind, Figures} <- Sections, lists:member(Kind, [mbcs, sbcs, mbcs_pool])].

blocks(Name, Figures) ->
    case now_of(blocks, Figures) of
        ByType when is_list(ByType) ->
            [{Type, now_of(count, Found), now_of(size, Found)} || {Type, Found} <- ByType];
        _ ->
            [{Type, now_of(blocks, Found), now_of(blocks_size, Found)}
             || {Type, Found} <- [{Name, Figures} | proplists:get_value(foreign_blocks, Figures, [])]]
    end.

now_of(Key, Figures) -> element(2, lists:keyfind(Key, 1, Figures)).
