-- A heap that leaks, and healthy ones that resemble it. Usage: Heap MODE ROUNDS [PAUSE_MICROSECONDS],
-- where 0 rounds means for ever. Each round ends in a major collection, so `+RTS -hT -i0` takes a census.
-- Modes: leak (keeps every Session), thunks (a sum that is never forced), cache (fills for 10 rounds,
-- then stays level), sawtooth (emptied every 10 rounds), steady (keeps nothing).
-- Build: ghc -O -threaded -eventlog -rtsopts
{-# OPTIONS_GHC -fno-full-laziness #-}
import Control.Concurrent (threadDelay)
import Control.Exception (evaluate)
import Control.Monad (forM_, when)
import Data.IORef (modifyIORef, modifyIORef', newIORef, readIORef)
import System.Environment (getArgs)
import System.Mem (performMajorGC)

data Sessions = Session !Int !Int !Int !Sessions | None

perRound :: Int
perRound = 5000

open :: Int -> Sessions -> Sessions
open count sessions
  | count == 0 = sessions
  | otherwise = open (count - 1) $! Session count (length (show count)) (count * 2) sessions

size :: Int -> Sessions -> Int
size total None = total
size total (Session _ _ _ rest) = (size $! total + 1) rest

next :: String -> Int -> Sessions -> Sessions
next "leak" _ kept = open perRound kept
next "cache" number kept = if number <= 10 then open perRound kept else open (10 * perRound) None
next "sawtooth" number kept = open perRound (if number `mod` 10 == 0 then None else kept)
next _ _ _ = open perRound None

main :: IO ()
main = do
  mode : rounds : pause <- getArgs
  sessions <- newIORef None
  total <- newIORef (0 :: Integer)
  forM_ (if rounds == "0" then [1 ..] else [1 .. read rounds]) $ \number -> do
    modifyIORef' sessions (next mode number)
    when (mode == "thunks") $ forM_ [1 .. toInteger perRound] (\n -> modifyIORef total (+ n))
    _ <- evaluate (length (concatMap show [number .. number + 20000]))
    performMajorGC
    mapM_ (threadDelay . read) pause
  readIORef sessions >>= print . size 0
  readIORef total >>= print
