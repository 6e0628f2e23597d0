-- Sparks that convert, fizzle and are collected. Usage: Fib N
import GHC.Conc (par, pseq)
import System.Environment (getArgs)

fib :: Int -> Integer
fib n
  | n < 2 = fromIntegral n
  | n < 12 = fib (n - 1) + fib (n - 2)
  | otherwise = left `par` (right `pseq` left + right)
  where
    left = fib (n - 1)
    right = fib (n - 2)

main :: IO ()
main = getArgs >>= print . fib . read . head
