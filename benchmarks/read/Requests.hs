-- An unpaced service: clients queue requests, and workers answer them and keep a cache.
-- It stops when FILE is large enough. Usage: Requests SEED FILE BYTES
import Control.Concurrent
import Control.Monad
import qualified Data.IntMap.Strict as IntMap
import Data.IORef
import System.Directory (getFileSize)
import System.Environment (getArgs)

main :: IO ()
main = do
  [seed, file, bytes] <- getArgs
  queue <- newChan
  cache <- newIORef IntMap.empty
  replicateM_ 4 . forkIO . forever $ do
    (key, reply) <- readChan queue
    let answer = length (concatMap show [key .. key + key `mod` 80])
    atomicModifyIORef' cache (\kept -> (IntMap.insert (key `mod` 2000) answer kept, ()))
    putMVar reply answer
  forM_ [1 .. 8] $ \client -> forkIO . forM_ (iterate next (read seed * 8 + client)) $ \key -> do
    reply <- newEmptyMVar
    writeChan queue (key, reply)
    takeMVar reply
  let wait = threadDelay 20000 >> getFileSize file >>= \size -> when (size < read bytes) wait
  wait
  where
    next key = key * 48271 `mod` 2147483647
