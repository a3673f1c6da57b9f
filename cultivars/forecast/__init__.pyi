from .backtest import Backtest as Backtest
from .charts import fan_chart as fan_chart
from .comparison import score_table as score_table
from .record import BacktestResult as BacktestResult
from .scores import DensityScore as DensityScore
from .scores import Scores as Scores
