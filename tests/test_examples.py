import re
import runpy
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT


@pytest.mark.extended
@pytest.mark.exhaustive
def test_the_thermostat_learns_the_power_that_balances_its_loss(capsys):
    runpy.run_path(ROOT / "examples" / "own_env.py", run_name="__main__")
    power = float(re.search(r"heats with (\S+) kW", capsys.readouterr().out)[1])
    assert power == pytest.approx(0.1 * (21 - 6), abs=0.4)


def test_the_own_loop_goes_on_where_it_saved(capsys, monkeypatch):
    for steps in ("200", "400"):
        monkeypatch.setattr(sys, "argv", ["own_loop.py", steps])
        runpy.run_path(str(ROOT / "examples" / "own_loop.py"))
    assert re.findall(r"step (\d+): return", capsys.readouterr().out) == ["200", "400"]


@pytest.mark.extended
@pytest.mark.exhaustive
def test_both_configs_save_money_with_the_battery(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["battery.py", "800"])
    runpy.run_path(str(ROOT / "examples" / "battery.py"), run_name="__main__")
    shares = dict(re.findall(r"(\w+) +[\d.]+ +(-?\d+)%", capsys.readouterr().out))
    assert 30 < int(shares["SB3PPOConfig"]) <= 100 and 0 < int(shares["SB3SACConfig"]) <= 100


@pytest.mark.extended
@pytest.mark.exhaustive
def test_the_battery_learns_from_its_rules_log(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["battery_logs.py", "200", "4000"])
    runpy.run_path(str(ROOT / "examples" / "battery_logs.py"), run_name="__main__")
    said = capsys.readouterr().out
    rule, cloned = (float(re.search(rf"{x} +(\S+)", said)[1]) for x in ("rule saves", r"\n +bc"))
    assert cloned == pytest.approx(rule, rel=0.25) and rule > 0


@pytest.mark.extended
def test_the_boat_steers_for_the_dock(capsys):
    runpy.run_path(str(ROOT / "examples" / "tensorflow_env.py"), run_name="__main__")
    assert float(re.search(r"pushes with \[ *(\S+)", capsys.readouterr().out)[1]) < -0.5


def test_the_team_loop_goes_on_where_it_saved(capsys, monkeypatch):
    for steps in ("25", "50"):
        monkeypatch.setattr(sys, "argv", ["team_loop.py", steps])
        runpy.run_path(str(ROOT / "examples" / "team_loop.py"))
    assert re.findall(r"step (\d+): return", capsys.readouterr().out) == ["25", "50"]


@pytest.mark.extended
def test_mappo_saves_the_households_money(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["households.py", "150"])
    runpy.run_path(str(ROOT / "examples" / "households.py"), run_name="__main__")
    idle, learnt = map(float, re.findall(r"([\d.]+) with", capsys.readouterr().out))
    assert learnt < 0.9 * idle


def test_the_search_page_prints_what_it_says(capsys):
    code = (ROOT / "docs" / "search.md").read_text().split("```python")[1].partition("```")[0]
    exec(code, {})
    assert capsys.readouterr().out.strip() == code.rpartition("# ")[2].strip()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("\n0,2,", "\n1,2,", "Day 0 of weather.csv needs each hour"),
        (",", ";", "Line 2 of weather.csv needs numbers"),
        ("\n1,0,", "\n1,,", "Line 26 of weather.csv needs numbers"),
    ],
)
def test_the_house_names_the_fault_in_its_weather(old, new, said):
    house = runpy.run_path(str(ROOT / "examples" / "house.py"))
    house["write_weather"](days=2)
    assert house["read_weather"]("weather.csv")[1].shape == (24, 3)
    Path("weather.csv").write_text(Path("weather.csv").read_text().replace(old, new))
    with pytest.raises(ValueError, match=said):
        house["House"]()
