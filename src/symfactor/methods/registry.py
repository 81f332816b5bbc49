"""Methods by name: the built-in ones, and any class of the user's."""

import inspect
import pkgutil

from symfactor.errors import InputError
from symfactor.methods.base import Method

METHODS = {
    "ae": "symfactor.methods.vae:Autoencoder",
    "beta-vae": "symfactor.methods.vae:BetaVAE",
    "factor-vae": "symfactor.methods.vae:FactorVAE",
    "dip-vae-i": "symfactor.methods.vae:DipVAEI",
    "dip-vae-ii": "symfactor.methods.vae:DipVAEII",
    "forward-vae": "symfactor.methods.forward_vae:ForwardVAE",
    "sobdrl": "symfactor.methods.sobdrl:SOBDRL",
    "sobdrl-plain": "symfactor.methods.sobdrl:PlainSOBDRL",
    "lsbd-vae": "symfactor.methods.lsbd_vae:LSBDVAE",
    "lsbd-vae-star": "symfactor.methods.lsbd_vae:LSBDVAEStar",
    "a-vae": "symfactor.methods.avae:LeastSquaresAVAE",
    "a-vae-gradient": "symfactor.methods.avae:AVAE",
    "gma-vae": "symfactor.methods.pruning:PruningGMAVAE",
    "gma-vae-unpruned": "symfactor.methods.gmavae:WideGMAVAE",
    "gma-vae-hard": "symfactor.methods.gmavae:HardGMAVAE",
}


def find_method(method: str | type[Method]) -> type[Method]:
    """The class for a built-in name, or for `module:Class` with the module on Python's path."""
    found: object = method
    if isinstance(method, str):
        path = METHODS.get(method.lower(), method)
        if ":" not in path:
            raise InputError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}, or give module:Class.")
        try:
            found = pkgutil.resolve_name(path)
        except (ImportError, AttributeError, ValueError, SyntaxError) as error:
            raise InputError(f"Cannot import the method {method!r}: {error}. Is its module on PYTHONPATH?") from error
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise InputError(f"{method!r} is not a subclass of symfactor.methods.Method.")
    if inspect.isabstract(found):
        raise InputError(f"{found.__name__} must define {', '.join(sorted(found.__abstractmethods__))}.")
    return found
