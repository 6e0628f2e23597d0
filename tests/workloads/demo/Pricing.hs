-- A service at a gentle pace, with one fault or none. Usage: Pricing healthy|leak|sparks SECONDS
import Control.Concurrent (threadDelay)
import Control.Exception (evaluate)
import Control.Monad (foldM)
import qualified Data.Map.Strict as Map
import GHC.Clock (getMonotonicTime)
import GHC.Conc (par, pseq)
import System.Environment (getArgs)

data Quote = Quote !Int !Double

data AuditEntry = AuditEntry !Int !Int !Int !Int !Int !Int !Int !Int !Int !Int !Int !Int AuditEntry | Start

price :: Int -> Integer
price n = if n < 2 then toInteger n else price (n - 1) + price (n - 2)

-- Each spark is for a value that its parent needs at once, so it is wasted.
priceFinely :: Int -> Integer
priceFinely n
  | n < 8 = price n
  | otherwise = left `par` (left `pseq` left + priceFinely (n - 2))
  where
    left = priceFinely (n - 1)

-- The parent waits, which leaves the other capability time to run the spark.
priceAside :: Int -> IO Integer
priceAside n = let result = price n in result `par` (threadDelay 200000 >> evaluate result)

main :: IO ()
main = do
  [fault, seconds] <- getArgs
  start <- getMonotonicTime
  let serve tick quotes audit = do
        let size = 22 + tick `mod` 3
        _ <- if fault == "sparks" then evaluate (priceFinely size) <* threadDelay 200000 else priceAside size
        let keys = [tick * 20 .. tick * 20 + 19]
        quotes' <- evaluate (foldr (\k -> Map.insert (k `mod` 20000) (Quote k 1)) quotes keys)
        let note rest k = evaluate (AuditEntry k k k k k k k k k k k k rest)
        audit' <- foldM note audit [1 .. if fault == "leak" then 120 else 0]
        now <- getMonotonicTime
        if now - start < read seconds
          then serve (tick + 1) quotes' audit'
          else print (Map.size quotes', entries 0 audit')
  serve (0 :: Int) (Map.fromList [(k, Quote k 1) | k <- [0 .. 19999]]) Start

entries :: Int -> AuditEntry -> Int
entries n Start = n
entries n (AuditEntry _ _ _ _ _ _ _ _ _ _ _ _ rest) = n `seq` entries (n + 1) rest
