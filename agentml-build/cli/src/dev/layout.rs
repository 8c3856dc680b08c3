//! Placing a chart's boxes and arrows, with dagre.
//!
//! Dagre nests boxes, but lets no edge end at one that has others inside it, and leaves no room for its heading. So
//! such a box gets a node at its top and one at its bottom, its arrows are cut at its border, and the room is made
//! afterwards. An arrow's label is a node too, which keeps it outside the boxes that the arrow joins.

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};
use serde::Serialize;

const ROOT: usize = 0;
/// How near to a box's corner an arrow may end.
const CORNER: f64 = 14.0;

/// A state. Each comes before those inside it, and the first is the root.
pub(super) struct Node {
    pub(super) parent: usize,
    pub(super) initial: Vec<usize>,
    /// The size of the box, or of its heading if it holds others.
    pub(super) width: f64,
    pub(super) height: f64,
}

/// It joins two different nodes, and has a label of this size.
pub(super) struct Arrow {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) width: f64,
    pub(super) height: f64,
}

pub(super) type Point = (f64, f64);

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub(super) struct Rect {
    x: f64,
    y: f64,
    pub(super) width: f64,
    pub(super) height: f64,
}

pub(super) struct Placed {
    pub(super) nodes: Vec<Rect>,
    /// Each arrow's label, and its way.
    pub(super) arrows: Vec<(Rect, Vec<Point>)>,
    /// The way from each start mark to an initial state.
    pub(super) starts: Vec<Vec<Point>>,
}

impl Rect {
    fn bottom(self) -> f64 {
        self.y + self.height
    }

    fn contains(self, (x, y): Point) -> bool {
        (self.x..=self.x + self.width).contains(&x) && (self.y..=self.bottom()).contains(&y)
    }

    /// The point of its border at which an arrow from `point` ends.
    fn nearest(self, (x, y): Point) -> Point {
        let inset =
            if (self.y..=self.bottom()).contains(&y) { 0.0 } else { CORNER.min(self.width / 2.0) };
        (x.max(self.x + inset).min(self.x + self.width - inset), y.max(self.y).min(self.bottom()))
    }
}

struct Sketch<'a> {
    nodes: &'a [Node],
    graph: Graph<NodeLabel, EdgeLabel>,
    /// Where room is made for headings, and how much.
    gaps: Vec<(f64, f64)>,
}

/// Arrows run down the page in the order of the document, so the graph that dagre gets has no cycle.
pub(super) fn place(nodes: &[Node], arrows: &[Arrow]) -> Placed {
    let graph =
        Graph::with_options(GraphOptions { directed: true, multigraph: false, compound: true });
    let mut sketch = Sketch { nodes, graph, gaps: Vec::new() };
    sketch.add_states();
    for (position, arrow) in arrows.iter().enumerate() {
        sketch.add_arrow(position, arrow);
    }
    sketch.tie_ends(arrows);
    let (nodesep, edgesep, ranksep) = (22.0, 14.0, 20.0);
    let options = LayoutOptions {
        nodesep,
        edgesep,
        ranksep,
        marginx: 8.0,
        marginy: 8.0,
        // Of equally good orders, the first is that of the document.
        tie_keep_first: true,
        ..LayoutOptions::default()
    };
    dagre::layout(&mut sketch.graph, Some(options));
    sketch.make_room();

    let mut boxes: Vec<_> =
        (0..nodes.len()).map(|id| sketch.rect(&format!("state {id}"))).collect();
    let arrows: Vec<_> = arrows
        .iter()
        .enumerate()
        .map(|(position, arrow)| sketch.way(position, arrow, &boxes))
        .collect();
    let starts = (0..nodes.len()).flat_map(|id| {
        nodes[id].initial.iter().filter(move |&&to| to != id).map(move |&to| (id, to))
    });
    let starts = starts.map(|(id, to)| {
        let (top, mark) = (sketch.top(id), sketch.rect(&sketch.top(id)));
        let mark = (mark.x + mark.width / 2.0, mark.y + mark.height / 2.0);
        let mut points = [vec![mark], sketch.bends(&top, &sketch.top(to), boxes[to])].concat();
        points.push(boxes[to].nearest(points[points.len() - 1]));
        points
    });
    let starts = starts.collect();
    let corners = boxes
        .iter()
        .chain(arrows.iter().map(|(label, _)| label))
        .map(|rect| (rect.x + rect.width, rect.bottom()));
    let all = corners.chain(arrows.iter().flat_map(|(_, points)| points.iter().copied()));
    let (width, height) =
        all.fold((0.0, 0.0), |(width, height): Point, (x, y)| (width.max(x), height.max(y)));
    boxes[ROOT] = Rect { x: 0.0, y: 0.0, width: width + 8.0, height: height + 8.0 };
    Placed { nodes: boxes, arrows, starts }
}

impl Sketch<'_> {
    fn has_children(&self, id: usize) -> bool {
        id == ROOT || self.nodes.get(id + 1).is_some_and(|next| next.parent == id)
    }

    /// The node itself, and then each that holds it.
    fn ancestry(&self, id: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(id), |&id| (id != ROOT).then(|| self.nodes[id].parent))
    }

    fn holds(&self, outer: usize, inner: usize) -> bool {
        self.ancestry(inner).any(|id| id == outer)
    }

    fn top(&self, id: usize) -> String {
        format!("{} {id}", if self.has_children(id) { "top" } else { "state" })
    }

    fn bottom(&self, id: usize) -> String {
        format!("{} {id}", if self.has_children(id) { "bottom" } else { "state" })
    }

    fn add(&mut self, name: &str, parent: usize, width: f64, height: f64) {
        self.graph.set_node(name, Some(NodeLabel { width, height, ..NodeLabel::default() }));
        if parent != ROOT {
            self.graph.set_parent(name, Some(&format!("state {parent}")));
        }
    }

    fn join(&mut self, from: &str, to: &str, weight: i32) {
        self.graph.set_edge(from, to, Some(EdgeLabel { weight, ..EdgeLabel::default() }), None);
    }

    fn add_states(&mut self) {
        self.add(&self.top(ROOT), ROOT, 8.0, 8.0);
        for (id, node) in self.nodes.iter().enumerate().skip(1) {
            if self.has_children(id) {
                self.add(&format!("state {id}"), node.parent, 0.0, 0.0);
                // This one also keeps the box as wide as its heading.
                self.add(&self.top(id), id, node.width - 30.0, 4.0);
            } else {
                self.add(&format!("state {id}"), node.parent, node.width, node.height);
            }
        }
        for (id, node) in self.nodes.iter().enumerate() {
            for &initial in node.initial.iter().filter(|&&initial| initial != id) {
                self.join(&self.top(id), &self.top(initial), 3);
            }
        }
    }

    /// The nodes at which an arrow's upper and lower end lie.
    fn ends(&self, arrow: &Arrow) -> (String, String) {
        let (upper, lower) = (arrow.from.min(arrow.to), arrow.from.max(arrow.to));
        (
            if self.holds(upper, lower) { self.top(upper) } else { self.bottom(upper) },
            self.top(lower),
        )
    }

    fn add_arrow(&mut self, position: usize, arrow: &Arrow) {
        let (label, (upper, lower)) = (format!("label {position}"), self.ends(arrow));
        let parent = self.ancestry(arrow.from).find(|&id| self.holds(id, arrow.to)).unwrap_or(ROOT);
        if !self.graph.has_node(&upper) {
            self.add(&upper, arrow.from.min(arrow.to), 1.0, 1.0);
        }
        self.add(&label, parent, arrow.width, arrow.height);
        // A label stays near its source, and the main line of a chart is kept straighter than the ways back.
        let (above, below) = if arrow.from < arrow.to { (3, 2) } else { (1, 2) };
        self.join(&upper, &label, above);
        self.join(&label, &lower, below);
    }

    /// Keeps all that a box holds below its top node, and above its bottom node if it has one.
    fn tie_ends(&mut self, arrows: &[Arrow]) {
        let spans: Vec<_> = arrows
            .iter()
            .map(|arrow| (arrow.from.min(arrow.to), arrow.from.max(arrow.to)))
            .collect();
        for (id, node) in self.nodes.iter().enumerate().skip(1) {
            let is_sibling =
                |other: usize| self.holds(node.parent, other) && !self.holds(id, other);
            let has_above = spans.iter().any(|&(upper, lower)| lower == id && is_sibling(upper));
            let has_below = spans.iter().any(|&(upper, lower)| upper == id && is_sibling(lower));
            if !has_above && !self.nodes[node.parent].initial.contains(&id) {
                self.join(&self.top(node.parent), &self.top(id), 3);
            }
            if !has_below && node.parent != ROOT && self.graph.has_node(&self.bottom(node.parent)) {
                if !self.graph.has_node(&self.bottom(id)) {
                    self.add(&self.bottom(id), id, 1.0, 1.0);
                }
                self.join(&self.bottom(id), &self.bottom(node.parent), 1);
            }
        }
    }

    fn make_room(&mut self) {
        let mut gaps: Vec<(f64, f64)> = Vec::new();
        for id in (1..self.nodes.len()).filter(|&id| self.has_children(id)) {
            let (top, height) = (self.rect(&format!("state {id}")).y, self.nodes[id].height - 8.0);
            match gaps.iter_mut().find(|(own, _)| (own - top).abs() < 0.5) {
                Some((_, known)) => *known = known.max(height),
                None => gaps.push((top, height)),
            }
        }
        self.gaps = gaps;
    }

    fn lowered(&self, y: f64) -> f64 {
        y + self.gaps.iter().filter(|(top, _)| top + 0.5 < y).map(|(_, height)| height).sum::<f64>()
    }

    fn rect(&self, name: &str) -> Rect {
        let Some(&NodeLabel { x: Some(x), y: Some(y), width, height, .. }) = self.graph.node(name)
        else {
            return Rect::default();
        };
        let (top, bottom) = (self.lowered(y - height / 2.0), self.lowered(y + height / 2.0));
        let is_stretched = !self.graph.children(Some(name)).is_empty();
        Rect {
            x: x - width / 2.0,
            y: top,
            width,
            height: if is_stretched { bottom - top } else { height },
        }
    }

    /// The points between an edge's ends that lie outside `cut`, from the top down.
    fn bends(&self, upper: &str, lower: &str, cut: Rect) -> Vec<Point> {
        let points = self.graph.edge(upper, lower, None).map_or(&[][..], |edge| &edge.points);
        // The point next to each end is so near to it that a curve does better without.
        let inner = points.iter().skip(2).take(points.len().saturating_sub(4));
        inner
            .map(|point| (point.x, self.lowered(point.y)))
            .filter(|&point| !cut.contains(point))
            .collect()
    }

    fn way(&self, position: usize, arrow: &Arrow, boxes: &[Rect]) -> (Rect, Vec<Point>) {
        let (name, (above, below)) = (format!("label {position}"), self.ends(arrow));
        let (upper, lower, label) =
            (arrow.from.min(arrow.to), arrow.from.max(arrow.to), self.rect(&name));
        // An arrow between a box and one inside it ends at the heading.
        let start = match self.holds(upper, lower) {
            true => Rect { height: self.nodes[upper].height, ..boxes[upper] },
            false => boxes[upper],
        };
        let middle = label.x + label.width / 2.0;
        let through = vec![(middle, label.y), (middle, label.bottom())];
        let mut points =
            [self.bends(&above, &name, start), through, self.bends(&name, &below, boxes[lower])]
                .concat();
        points.insert(0, start.nearest(points[0]));
        points.push(boxes[lower].nearest(points[points.len() - 1]));
        if arrow.from > arrow.to {
            points.reverse();
        }
        (label, points)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overlap(one: Rect, other: Rect) -> bool {
        one.x < other.x + other.width
            && other.x < one.x + one.width
            && one.y < other.bottom()
            && other.y < one.bottom()
    }

    #[test]
    fn in_random_charts_boxes_nest_and_nothing_else_overlaps() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut nodes, mut open) = (Vec::<Node>::new(), vec![ROOT]);
            for id in 0..random.usize(2..16) {
                open.truncate(random.usize(1..=open.len()).max(open.len().saturating_sub(2)));
                let (parent, size) = (open[open.len() - 1], f64::from(random.u8(0..60)));
                if id > 0 && nodes[parent].initial.is_empty() && random.u8(0..5) > 0 {
                    nodes[parent].initial.push(id);
                }
                nodes.push(Node {
                    parent,
                    initial: Vec::new(),
                    width: 72.0 + 3.0 * size,
                    height: 34.0 + size,
                });
                open.extend((id > 0).then_some(id));
            }
            let ends = (0..nodes.len())
                .map(|_| (random.usize(1..nodes.len()), random.usize(1..nodes.len())));
            let arrows = ends.filter(|(from, to)| from != to).map(|(from, to)| Arrow {
                from,
                to,
                width: 90.0,
                height: 24.0,
            });
            let arrows: Vec<_> = arrows.collect();

            let placed = place(&nodes, &arrows);
            let is_parent = |id: usize| nodes[1..].iter().any(|node| node.parent == id);
            for (id, node) in nodes.iter().enumerate().skip(1) {
                let (own, outer) = (placed.nodes[id], placed.nodes[node.parent]);
                let heading = if node.parent == ROOT { 0.0 } else { nodes[node.parent].height };
                assert!(
                    own.width >= node.width - 1.0 && own.height >= node.height,
                    "seed {seed}: {id} is too small"
                );
                let corners = [(own.x, own.y - heading), (own.x + own.width, own.bottom())];
                assert!(
                    corners.into_iter().all(|corner| outer.contains(corner)),
                    "seed {seed}: {id} sticks out"
                );
                for other in (1..id).filter(|&other| nodes[other].parent == node.parent) {
                    assert!(
                        !overlap(own, placed.nodes[other]),
                        "seed {seed}: {id} is over {other}"
                    );
                }
                let is_covered = placed.arrows.iter().any(|(label, _)| overlap(*label, own));
                assert!(is_parent(id) || !is_covered, "seed {seed}: a label is over {id}");
            }
            for (arrow, (_, points)) in arrows.iter().zip(&placed.arrows) {
                let touches = |id: usize, point| placed.nodes[id].contains(point);
                assert!(
                    touches(arrow.from, points[0]) && touches(arrow.to, points[points.len() - 1]),
                    "seed {seed}"
                );
            }
        }
    }
}
