-- Sparks with one main outcome. Usage: Sparks MODE ROUNDS [PAUSE_MICROSECONDS] +RTS -N2,
-- where 0 rounds means for ever. Modes: convert (healthy), fizzle, gc, overflow, dud, mixed.
-- Build: ghc -O -threaded -eventlog -rtsopts
{-# LANGUAGE MagicHash #-}
{-# OPTIONS_GHC -fno-full-laziness -fno-cse -fno-omit-yields #-}
import Control.Concurrent (threadDelay, yield)
import Control.Exception (evaluate)
import Control.Monad (forM_, replicateM_, void, when)
import Data.List (foldl')
import GHC.Conc (numSparks)
import GHC.Exts (spark#)
import GHC.IO (IO (..))
import System.Environment (getArgs)
import System.Mem (performMinorGC)

-- Allocates as it counts, so that collections happen.
work :: Int -> Int -> Int
work size seed = foldl' (\total n -> total + length (show n)) 0 [seed .. seed + size]
{-# NOINLINE work #-}

spark :: a -> IO ()
spark value = void (IO (spark# value))
{-# NOINLINE spark #-}

tasks :: Int -> Int -> Int -> [Int]
tasks count size seed = [work size (seed + n) | n <- [1 .. count]]

-- Another capability takes every spark, however busy the machine is.
waitForEmptyPool :: IO ()
waitForEmptyPool = do
  left <- numSparks
  when (left > 0) (threadDelay 1000 >> waitForEmptyPool)

run :: String -> Int -> IO ()
run "convert" seed = do
  let results = tasks 50 5000 seed
  mapM_ spark results
  waitForEmptyPool
  mapM_ evaluate results
run "fizzle" seed = do
  forM_ (tasks 2000 0 seed) (\result -> spark result >> evaluate result)
  waitForEmptyPool
  performMinorGC
run "gc" seed = mapM_ spark (tasks 2000 50000 seed) >> performMinorGC
run "overflow" seed = do
  let results = tasks 30000 20 seed
  _ <- evaluate (length results)
  mapM_ spark results
  mapM_ evaluate results
run "dud" seed = do
  result <- evaluate (Just $! work 50000 seed)
  replicateM_ 2000 (spark result)
run "mixed" seed = forM_ ["convert", "fizzle", "gc", "overflow", "dud"] (`run` seed)
run mode _ = fail ("unknown mode: " ++ mode)

main :: IO ()
main = do
  mode : rounds : pause <- getArgs
  forM_ (if rounds == "0" then [1 ..] else [1 .. read rounds]) $ \seed -> do
    run mode seed
    yield
    mapM_ (threadDelay . read) pause
