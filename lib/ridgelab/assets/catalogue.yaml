# The built-in styles. Every latent style here is simulated.
# To add your own, write a file with any of these sections and name it in RIDGELAB_CATALOGUE; docs/styles.md
# explains each field.
version: 2

# Sensor styles, with the other phrases that mean them.
sensors:
  CrossMatch: [Cross Match, FTIR Optical, optical]
  Identix: []
  Biometrika: []
  KeyTronic: []
  FCJ2020: []
  Precise: [capacitive]

techniques:
  black powder: &powder
    {family: powder, process: dusting, tone: dark, grain_mm: 0.08636, opacity: 0.9, haze: 0.16, lifts: true,
     works_on:
    [non-porous, semi-porous], because: powder needs a deposit that stays on top of a surface that is not sticky}
  magnetic black powder: {<<: *powder, grain_mm: 0.06096, opacity: 0.95, haze: 0.07, aliases: [magnetic powder]}
  white powder: {<<: *powder, tone: light, grain_mm: 0.1016, opacity: 0.8, lifts: false}
  fluorescent powder: {<<: *powder, tone: fluorescent, grain_mm: 0.09144, colour: [1, 0.55, 0.2], opacity: 0.95, haze: 0.22, lifts: false}
  copper powder: {<<: *powder, grain_mm: 0.13208, colour: [0.55, 0.27, 0.12], opacity: 0.68, haze: 0.13, lifts: false}
  aluminium powder: {<<: *powder, grain_mm: 0.06604, colour: [0.3, 0.31, 0.34], opacity: 0.62, haze: 0.2, aliases: [aluminum powder]}

  cyanoacrylate fuming: &fuming
    {family: fuming, process: polymerising, tone: light, grain_mm: 0.14732, opacity: 0.85, haze: 0.13,
     aliases: [cyanoacrylate, superglue], works_on: [non-porous, semi-porous, adhesive],
     because: the polymer grows on a deposit that has not soaked in}
  cyanoacrylate and basic yellow 40: {<<: *fuming, tone: fluorescent, colour: [0.65, 1, 0.3], opacity: 0.97, aliases: [basic yellow 40, BY40]}
  iodine fuming:
    {family: vapour, process: condensing, tone: dark, grain_mm: 0.13208, colour: [0.55, 0.33, 0.08], opacity: 0.6, haze: 0.14, aliases: [iodine],
     works_on: [porous, semi-porous], because: iodine fades at once unless the surface holds the fats that take it up}
  vacuum metal deposition:
    {family: vapour, process: condensing, tone: light, grain_mm: 0.0508, opacity: 0.8, haze: 0.25, aliases: [VMD],
     works_on: [non-porous], because: the metal film needs a smooth surface that gives off no vapour}

  ninhydrin: &reagent
    {family: paper chemistry, process: reacting, tone: dark, grain_mm: 0.14732, colour: [0.38, 0.1, 0.48], opacity: 0.8, haze: 0.08,
     works_on:
    [porous, semi-porous], because: it reacts with amino acids held in fibres and washes them off anything else}
  DFO: {<<: *reagent, tone: fluorescent, grain_mm: 0.127, colour: [1, 0.75, 0.2], opacity: 0.95, haze: 0.12}
  1,2-indanedione: {<<: *reagent, tone: fluorescent, grain_mm: 0.10668, colour: [1, 0.85, 0.25], opacity: 1, haze: 0.09, aliases: [indanedione]}
  silver nitrate:
    {<<: *reagent, grain_mm: 0.16764, colour: [0.22, 0.13, 0.08], opacity: 0.95, haze: 0.3, works_on: [porous],
     because: it reacts with salt held in fibres and washes it off anything else}

  black wetwop: &suspension
    {family: suspension, process: settling, tone: dark, grain_mm: 0.1778, opacity: 0.95, haze: 0.12,
     works_on: [adhesive, non-porous], because: the suspension soaks into fibres and cannot be rinsed out}
  white wetwop: {<<: *suspension, tone: light, opacity: 0.88}
  black adhesive-side powder:
    &adhesive {<<: *suspension, grain_mm: 0.09144, opacity: 0.85, haze: 0.18, works_on: [adhesive],
               because: it is made for the sticky side of tape}
  white adhesive-side powder: {<<: *adhesive, tone: light, opacity: 0.8}
  small particle reagent:
    {<<: *suspension, grain_mm: 0.07112, opacity: 0.68, haze: 0.17, works_on: [non-porous], aliases: [SPR]}

  gentian violet:
    {family:
    stain, process: staining, tone: dark, grain_mm: 0.2032, colour: [0.27, 0.07, 0.5], opacity: 0.75, haze: 0.16, aliases: [crystal violet],
     works_on: [adhesive, non-porous], because: the dye would stain the fibres as deeply as the print}
  amido black:
    {family: stain, process: staining, tone: dark, grain_mm: 0.3556, colour: [0.04, 0.08, 0.28], opacity: 0.95, haze: 0.2,
     works_on: [non-porous, semi-porous, porous], because: the dye would stain the adhesive as deeply as the blood}
  ink:
    {family: stain, process: staining, tone: dark, grain_mm: 0.1016, opacity: 0.97,
     works_on: [non-porous, semi-porous, porous], because: ink does not transfer to an adhesive as ridges}

# A name that stands for one of several entries, sampled for each impression.
mixed_techniques:
  unknown: [black powder, magnetic black powder, ninhydrin, ink]
mixed_surfaces:
  crime scene: [glass, painted wall, envelope, cereal box, varnished wood, playing card, newspaper]

# A layer is [texture, strength] or [texture, strength, size]. A size states its unit, as in 2.5 mm.
surfaces:
  glass: {kind: non-porous, tone: 0.6, lifted: true, layers: [[scratches, 0.12], [flecks, -0.2, 3.048 mm]]}
  glass bottle:
    {kind: non-porous, tone: 0.4, radius_mm: 12,
     colour: [0.3, 0.6, 0.3], layers: [[glare, 0.3, 0.7112 mm], [scratches, 0.2], [flecks, 0.3, 3.556 mm]]}
  mirror: {kind: non-porous, tone: 0.2, layers: [[glare, 0.3, 2.54 mm], [flecks, 0.35, 2.286 mm], [scratches, 0.1]]}
  Apple iPhone 5s:
    {kind: non-porous, tone: 0.2, lifted: true, aliases: [iPhone],
     layers: [[joints, 0.35, 0.7112 mm], [scratches, 0.2, 6.096 mm]]}
  iPad:
    {kind: non-porous, tone: 0.55,
     layers: [[joints, -0.4, 3.556 mm], [glare, 0.22, 3.048 mm], [squared, -0.035, 0.2032 mm]]}
  ceramic: {kind: non-porous, tone: 0.84, layers: [[mottle, 0.012, 3.556 mm], [flecks, -0.2, 2.794 mm], [glare, 0.09]]}
  ceramic plate: {kind: non-porous, tone: 0.87, layers: [[rim, -0.3], [scratches, -0.12], [glare, 0.1, 1.27 mm]]}
  ceramic tile: {kind: non-porous, tone: 0.8, aliases: [tile], layers: [[joints, -0.33], [mottle, 0.025, 3.048 mm]]}
  coffee mug: {kind: non-porous, tone: 0.88, radius_mm: 30, layers: [[text, -0.35, 7.62 mm], [glare, 0.08, 0.9144 mm]]}
  cylindrical tube: {kind: non-porous, tone: 0.8, radius_mm: 10.5, layers: [[scratches, -0.1], [mottle, 0.01]]}
  metal:
    {kind: non-porous, tone: 0.68, roughness: 0.1,
     layers: [[brushed, 0.04], [scratches, 0.2], [glare, 0.2, 3.048 mm]]}
  knife blade:
    {kind: non-porous, tone: 0.33,
     layers: [[brushed, 0.035, 15.24 mm], [tape_edges, 0.4, 18.796 mm], [glare, 0.25, 1.1176 mm]]}
  drinks can:
    {kind: non-porous, tone: 0.42, radius_mm: 28,
     colour: [0.8, 0.3, 0.28], layers: [[artwork, -0.2, 3.556 mm], [text, 0.25, 5.588 mm], [brushed, 0.015]]}
  aluminium foil: {kind: non-porous, tone: 0.45, roughness: 0.1, layers: [[wrinkles, 0.22, 2.286 mm], [brushed, 0.02]]}
  car paint:
    {kind: non-porous, tone: 0.2,
     colour: [0.25, 0.35, 0.7], layers: [[flecks, 0.16, 0.3048 mm], [glare, 0.4, 1.524 mm], [scratches, 0.12, 17.78 mm]]}
  plastic container:
    {kind: non-porous, tone: 0.78,
     layers: [[rim, -0.2, 21.336 mm], [scratches, -0.14, 5.588 mm], [figures, -0.09, 3.556 mm]]}
  textured plastic:
    {kind: non-porous, tone: 0.25, roughness: 0.3,
     layers: [[stipple, 0.045, 0.3048 mm], [glare, 0.1, 3.556 mm]]}
  compact disc:
    {kind: non-porous, tone: 0.3,
     layers: [[rim, 0.35, 21.336 mm], [glare, 0.4, 2.794 mm], [scratches, 0.22]]}
  credit card:
    {kind: non-porous, tone: 0.3,
     colour: [0.3, 0.4, 0.7], layers: [[figures, 0.3, 4.826 mm], [guilloche, 0.07, 1.524 mm], [scratches, 0.15]]}
  black dustbin bag: {kind: non-porous, tone: 0.13, layers: [[wrinkles, 0.17], [brushed, 0.012, 12.7 mm]]}
  ziplock bag:
    {kind: non-porous, tone: 0.3,
     layers: [[wrinkles, 0.09, 10.668 mm], [ruled, 0.3, 31.496 mm], [scratches, 0.12]]}
  carrier bag: {kind: non-porous, tone: 0.8, layers: [[wrinkles, 0.07, 3.81 mm], [text, -0.3, 9.652 mm]]}
  cling film: {kind: non-porous, tone: 0.22, layers: [[wrinkles, 0.15, 2.794 mm]]}
  polystyrene cup: {kind: semi-porous, tone: 0.87, roughness: 0.2, radius_mm: 36, layers: [[cells, 0.08, 1.7272 mm]]}
  leather: {kind: semi-porous, tone: 0.27, roughness: 0.3, colour: [0.6, 0.38, 0.25], layers: [[cells, 0.09], [mottle, 0.02]]}
  varnished wood: {kind: semi-porous, tone: 0.66, roughness: 0.1, colour: [0.8, 0.56, 0.33], layers: [[wood, 0.09], [glare, 0.12]]}
  painted wall:
    {kind: semi-porous, tone: 0.8, roughness: 0.25, aliases: [wall],
     layers: [[stipple, 0.035], [mottle, 0.012, 4.572 mm]]}
  glossy magazine:
    {kind: semi-porous, tone: 0.9, aliases: [magazine],
     layers: [[halftone, -0.4], [text, -0.5, 4.318 mm]]}
  photograph:
    {kind: semi-porous, tone: 0.7,
     layers: [[mottle, 0.09, 8.636 mm], [artwork, -0.15, 4.572 mm], [glare, 0.15]]}
  playing card:
    {kind: semi-porous, tone: 0.9, roughness: 0.1,
     layers: [[squared, -0.04, 0.762 mm], [figures, -0.55, 8.636 mm]]}
  cereal box: {kind: semi-porous, tone: 0.86, layers: [[halftone, -0.22, 0.2032 mm], [barcode, -0.6], [artwork, -0.18]]}
  paper A4 sheet:
    {kind: porous, tone: 0.9, roughness: 0.15, aliases: [paper, A4 paper],
     layers: [[fibres, 0.014], [mottle, 0.012, 1.3208 mm]]}
  printed letter: {kind: porous, tone: 0.9, roughness: 0.1, layers: [[fibres, 0.012], [text, -0.7]]}
  lined paper:
    {kind: porous, tone: 0.88, roughness: 0.15,
     layers: [[fibres, 0.014], [ruled, -0.35], [handwriting, -0.55]]}
  yellow lined paper:
    {kind: porous, tone: 0.72, roughness: 0.3,
     colour: [0.95, 0.9, 0.5], layers: [[fibres, 0.04], [mottle, 0.05, 1.1176 mm], [ruled, -0.4, 8.636 mm]]}
  graph paper: {kind: porous, tone: 0.9, roughness: 0.1, layers: [[fibres, 0.012], [squared, -0.28]]}
  newspaper:
    {kind: porous, tone: 0.76, roughness: 0.2,
     colour: [0.85, 0.83, 0.76], layers: [[fibres, 0.025], [text, -0.48, 1.9304 mm], [halftone, -0.1, 0.2794 mm]]}
  envelope:
    {kind: porous, tone: 0.84, roughness: 0.15,
     layers: [[fibres, 0.018], [joints, -0.18, 0.3048 mm], [handwriting, -0.55, 9.652 mm]]}
  banknote:
    {kind: porous, tone: 0.82, roughness: 0.15,
     colour: [0.75, 0.85, 0.75], layers: [[fibres, 0.015], [guilloche, -0.17], [figures, -0.3, 6.604 mm]]}
  till receipt: {kind: porous, tone: 0.88, layers: [[figures, -0.45], [wrinkles, 0.03, 9.652 mm]]}
  brown cardboard:
    {kind: porous, tone: 0.6, roughness: 0.25, aliases: [cardboard],
     colour: [0.75, 0.6, 0.42], layers: [[fibres, 0.03, 2.54 mm], [flutes, 0.04], [flecks, -0.3]]}
  raw wood: {kind: porous, tone: 0.72, roughness: 0.35, colour: [0.88, 0.74, 0.53], layers: [[wood, 0.1, 3.048 mm], [brushed, 0.02, 2.032 mm]]}
  clear tape: {kind: adhesive, tone: 0.85, layers: [[tape_edges, -0.35], [bubbles, -0.25], [flecks, -0.3, 3.556 mm]]}
  white tape: {kind: adhesive, tone: 0.92, layers: [[tape_edges, -0.6], [stipple, 0.008, 0.4572 mm]]}
  duct tape: {kind: adhesive, tone: 0.7, roughness: 0.2, layers: [[weave, 0.075], [mottle, 0.015]]}
  masking tape: {kind: adhesive, tone: 0.78, roughness: 0.2, colour: [0.92, 0.86, 0.66], layers: [[crepe, 0.035], [tape_edges, -0.4, 22.86 mm]]}
  parcel tape:
    {kind: adhesive, tone: 0.6,
     colour: [0.75, 0.55, 0.32], layers: [[brushed, 0.02, 25.4 mm], [wrinkles, 0.05, 12.192 mm], [bubbles, 0.15, 0.3556 mm]]}
  black electrical tape:
    {kind: adhesive, tone: 0.12,
     layers: [[tape_edges, 0.6, 19.05 mm], [glare, 0.12, 1.524 mm], [stipple, 0.012, 0.3556 mm]]}
  # A new texture for each impression, from broad procedural families.
  random texture: {kind: semi-porous, tone: 0.65, roughness: 0.05, layers: [[random, 0.08]]}

# The named styles, by surface. Any other pair that works can be asked for too.
styles:
  Apple iPhone 5s: [black powder]
  iPad: [copper powder]
  glass: [black powder, aluminium powder]
  glass bottle: [fluorescent powder]
  mirror: [white powder]
  ceramic: [black powder]
  ceramic plate: [black powder, magnetic black powder]
  ceramic tile: [amido black]
  coffee mug: [small particle reagent]
  cylindrical tube: [black powder]
  metal: [copper powder]
  knife blade: [cyanoacrylate fuming]
  drinks can: [cyanoacrylate and basic yellow 40]
  aluminium foil: [cyanoacrylate and basic yellow 40]
  car paint: [white powder]
  plastic container: [black powder]
  textured plastic: [cyanoacrylate fuming]
  compact disc: [cyanoacrylate fuming]
  credit card: [vacuum metal deposition]
  black dustbin bag: [cyanoacrylate fuming]
  ziplock bag: [cyanoacrylate fuming]
  carrier bag: [black wetwop]
  cling film: [vacuum metal deposition]
  polystyrene cup: [magnetic black powder]
  leather: [fluorescent powder]
  varnished wood: [black powder]
  painted wall: [copper powder]
  glossy magazine: ["1,2-indanedione"]
  photograph: [magnetic black powder]
  playing card: [magnetic black powder]
  cereal box: [ninhydrin]
  paper A4 sheet: [DFO, ninhydrin]
  printed letter: [iodine fuming]
  lined paper: ["1,2-indanedione"]
  yellow lined paper: ["1,2-indanedione"]
  graph paper: [ink]
  newspaper: [ninhydrin]
  envelope: [ninhydrin]
  banknote: [DFO]
  till receipt: [iodine fuming]
  brown cardboard: [ninhydrin]
  raw wood: [silver nitrate]
  clear tape: [black wetwop]
  white tape: [black wetwop]
  duct tape: [black adhesive-side powder]
  masking tape: [gentian violet]
  parcel tape: [black adhesive-side powder]
  black electrical tape: [white adhesive-side powder, white wetwop]
  crime scene: [unknown]
  random texture: [unknown]
