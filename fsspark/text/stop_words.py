"""The built-in English stop list: function words, and the pieces that an apostrophe leaves of them."""

_WORDS = """
a an the this that these those some any each every either all both few many much more most other another such
i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself she her hers herself
it its itself they them their theirs themselves who whom whose which what whoever whatever
be am is are was were been being have has had having do does did doing done
can could may might must shall should will would ought
about above across after against along among around at before behind below between beyond by down during for from in
into of off on onto out over per since through to toward towards under until up upon via with within
and or but so yet if then else than because although though while whereas unless whether as
how when where why here there again also ever just now once only own same still too very however thus therefore
s d m ll re ve
"""
ENGLISH = tuple(sorted(_WORDS.split()))
