"""Common equations. Each is only text in the formula language, and gets no special treatment."""

from collections.abc import Collection

from pydantic import BaseModel

from app.core.equations.program import parameter_nodes
from app.core.formula.grammar import expression
from app.core.formula.tree import Name, Node, substitute, walk

CATALOGUE = {
    "Straight line": "a*x + b",
    "Exponential growth": "a*exp(k*x)",
    "Exponential decay": "a*exp(-k*x) + c",
    "Two-phase decay": "a1*exp(-k1*x) + a2*exp(-k2*x) + c",
    "Rise to a plateau": "a*(1 - exp(-k*x))",
    "Power law": "a*x^b",
    "Logarithm": "a*log(x) + b",
    "Logistic": "top/(1 + exp(-k*(x - mid)))",
    "Gompertz": "top*exp(-exp(-k*(x - mid)))",
    "Michaelis–Menten": "Vmax*x/(Km + x)",
    "Hill": "top*x^h/(ec50^h + x^h)",
    "Four-parameter logistic (4PL)": "bottom + (top - bottom)*x^h/(ec50^h + x^h)",
    "Five-parameter logistic (5PL)": "top + (bottom - top)/(1 + (x/c)^h)^g",
    "Gaussian peak": "a*exp(-(x - mid)^2/(2*s^2)) + c",
    "Lorentzian peak": "a/(1 + ((x - mid)/w)^2) + c",
    "Sine": "a*sin(2*pi*x/period + phase) + c",
    "Damped oscillation": "a*exp(-k*x)*sin(2*pi*x/period + phase) + c",
    "Arrhenius": "a*exp(-b/x)",
    "Broken line": "a + b*x + c*max(x - knot, 0)",
}


class CatalogueEntry(BaseModel):
    name: str
    formula: str


def catalogue(x: str, y: str, columns: Collection[str]) -> list[CatalogueEntry]:
    """With `x` and `y` written in as given, and no parameter named like one of `columns`."""
    entries = []
    for title, text in CATALOGUE.items():
        root = expression(text)
        changes: list[tuple[Node, str]] = [
            (node, x) for node in walk(root) if isinstance(node, Name) and node.name == "x"
        ]
        for node, (name, _) in parameter_nodes(root, {"x"}):
            while name in columns:
                name += "_"
            changes.append((node, name))
        entries.append(CatalogueEntry(name=title, formula=f"{y} = {substitute(text, changes)}"))
    return entries


def for_each_level(right: str, category: str, columns: Collection[str]) -> str:
    """The right side of an equation, with each parameter fitted for each level."""
    nodes = parameter_nodes(expression(right), columns)
    return substitute(right, [(node, f"{own.name}[{category}]") for node, own in nodes])
