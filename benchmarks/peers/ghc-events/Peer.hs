-- Prints the count, total and longest of an eventlog's pauses, in nanoseconds. It streams, and does not sort.
-- A pause runs from the start to the end on the capability that logs the collection's statistics.
import qualified Data.ByteString.Lazy as Lazy
import qualified Data.IntMap.Strict as IntMap
import Data.List (foldl')
import Data.Word (Word64)
import GHC.RTS.Events
import GHC.RTS.Events.Incremental (readEventLog)
import System.Environment (getArgs)

data Collection = Started !Word64 | Led !Word64 | Ended !Word64

data Pauses = Pauses !(IntMap.IntMap Collection) !Int !Word64 !Word64

step :: Pauses -> Event -> Pauses
step pauses@(Pauses open count total longest) (Event time info (Just capability)) =
  case (info, IntMap.lookup capability open) of
    (StartGC, _) -> note (Started time)
    (GCStatsGHC {}, Just (Started start)) -> note (Led start)
    (GCStatsGHC {}, Just (Ended duration)) -> add duration
    (EndGC, Just (Started start)) -> note (Ended (time - start))
    (EndGC, Just (Led start)) -> add (time - start)
    _ -> pauses
  where
    note collection = Pauses (IntMap.insert capability collection open) count total longest
    add duration = Pauses (IntMap.delete capability open) (count + 1) (total + duration) (max longest duration)
step pauses _ = pauses

main :: IO ()
main = do
  [path] <- getArgs
  Right (EventLog _ (Data records), _) <- readEventLog <$> Lazy.readFile path
  let Pauses _ count total longest = foldl' step (Pauses IntMap.empty 0 0 0) records
  putStrLn (unwords [show count, show total, show longest])
