"""The edits as methods of a workspace."""

from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from hepsearch_root.model.workspace import Workspace

Subclass = TypeVar("Subclass", bound="Workspace")


class Editable:
    """Each method returns a new workspace, whose `changes` say what was done. None brings blinded data back.

    A pattern is a name, or a name with wildcards such as "SR*". One that matches nothing is an error.

    Examples
    --------
    >>> workspace = hs.counting(n=7, b=1.2, b_error=0.3).lumi_scale(10, asimov=0).stat_only()
    >>> workspace.observed["count"], workspace.is_simulated
    (array([12.]), True)
    """

    def asimov(self, mu: float) -> "Workspace":
        """Main and auxiliary data at their expectation for `mu`, with the other parameters where they start.

        Parameters
        ----------
        mu
            The signal strength.

        Examples
        --------
        >>> hs.counting(n=7, b=1.2).asimov(2).observed["count"]
        array([3.2])
        """
        return self._with_options(asimov=mu)

    def lumi_scale(self, factor: float, *, asimov: float | None = None) -> "Workspace":
        """Every expected yield times a factor.

        Parameters
        ----------
        factor
            The new luminosity over the old.
        asimov
            The signal strength of the Asimov data, to which observed data must give way.

        Examples
        --------
        >>> hs.counting(n=7, b=1.2).lumi_scale(10, asimov=0).observed["count"]
        array([12.])
        """
        return self._with_options(lumi_scale=factor, asimov=asimov)

    def stat_only(self) -> "Workspace":
        """The constrained parameters held at their best fit. Free factors still float.

        Examples
        --------
        >>> round(hs.fit(hs.counting(n=7, b=1.2, b_error=0.3).stat_only()).fit.mu_error, 2)
        2.65
        """
        return self._with_options(stat_only=True)

    def keep_channel(self, *patterns: str) -> "Workspace":
        """Only the channels that match.

        Parameters
        ----------
        patterns
            Names of channels, which may have wildcards.

        Examples
        --------
        >>> list(hs.load("h4l/analysis.yml").keep_channel("4*").observed)
        ['4mu', '4e']
        """
        return self._with_options(keep_channel=patterns)

    def drop_channel(self, *patterns: str) -> "Workspace":
        """Without the channels that match.

        Parameters
        ----------
        patterns
            Names of channels, which may have wildcards.

        Examples
        --------
        >>> list(hs.load("h4l/analysis.yml").drop_channel("4*").observed)
        ['2mu2e']
        """
        return self._with_options(drop_channel=patterns)

    def validation(self, *patterns: str) -> "Workspace":
        """The channels that match are predicted and compared with their data, but not fitted.

        Parameters
        ----------
        patterns
            Names of channels, which may have wildcards.

        Examples
        --------
        >>> workspace = hs.load("h4l/analysis.yml").validation("4e")
        >>> workspace.spec.channels[1].role
        'validation'
        """
        return self._with_options(validation=patterns)

    def fix(self, *patterns: str | Mapping[str, float | None]) -> "Workspace":
        """The parameters that match, held.

        Parameters
        ----------
        patterns
            `"jes*"` holds them where they start, and `"k=1.2"` or `{"k": 1.2}` at that value.

        Examples
        --------
        >>> round(hs.fit(hs.counting(n=7, b=1.2, b_error=0.3).fix("b=2")).fit.mu_hat, 2)
        5.0
        """
        workspace = cast("Workspace", self)
        for pattern in patterns:
            workspace = workspace._with_options(fix=pattern)
        return workspace

    def drop_systematic(self, *patterns: str) -> "Workspace":
        """Without the nuisance parameters, or groups of them, that match.

        Parameters
        ----------
        patterns
            Names of parameters or groups, which may have wildcards.

        Examples
        --------
        >>> workspace = hs.load("h4l/analysis.yml").drop_systematic("*_efficiency")
        >>> "muon_efficiency" in workspace.spec.by_name
        False
        """
        from hepsearch_root.model.removal import without_systematics

        return without_systematics(cast("Workspace", self), patterns)

    def drop_sample(self, *patterns: str) -> "Workspace":
        """Without the samples that match, and without their share of the MC errors.

        Parameters
        ----------
        patterns
            Names of samples, which may have wildcards.

        Examples
        --------
        >>> workspace = hs.load("h4l/analysis.yml").drop_sample("ttbar")
        >>> [sample.name for sample in workspace.spec.channels[0].samples]
        ['higgs', 'zz', 'dy']
        """
        from hepsearch_root.model.removal import without_samples

        return without_samples(cast("Workspace", self), patterns)

    def rename(
        self,
        parameters: Mapping[str, str] | None = None,
        *,
        samples: Mapping[str, str] | None = None,
        channels: Mapping[str, str] | None = None,
    ) -> "Workspace":
        """New names for old ones, such as `{"jes": "JES"}` or `{"*": "cms_*"}`.

        Parameters
        ----------
        parameters
            For parameters. Those that get one name become one, which correlates them.
        samples, channels
            For those.

        Examples
        --------
        >>> list(hs.counting(n=7, b=1.2, name="SR").rename(channels={"*": "*_2018"}).observed)
        ['SR_2018']
        """
        from hepsearch_root.model.renaming import renamed

        workspace = cast("Workspace", self)
        return renamed(workspace, parameters=parameters or {}, samples=samples or {}, channels=channels or {})

    def copy_as(self, kind: type[Subclass]) -> Subclass:
        """The same workspace, as an instance of another of its classes."""
        return kind(**{field.name: getattr(self, field.name) for field in fields(cast("Workspace", self))})

    def _with_options(self, **options: Any) -> "Workspace":
        """A call upwards, so that a method is exactly its option: checked in one way, and able to fit."""
        return import_module("hepsearch_root.api.edits").edited_by_keywords(self, options)
